# Included last by each toolchain file. Finds only the target's libraries, and runs tests with the
# scripts in the directory `root`.

# conda-forge's cross compilers are one release behind its native compiler.
set(HASHAGG_MIN_GCC_VERSION 15)

set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(CMAKE_CROSSCOMPILING_EMULATOR ${root}/run)
set(SQLITE_SHELL ${root}/sqlite3 CACHE FILEPATH "The shell that runs the examples")
