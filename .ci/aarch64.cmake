# Cross-builds for aarch64 with the libraries that .ci/aarch64-root unpacks, and tests under qemu.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_LIBRARY_ARCHITECTURE aarch64-linux-gnu)
# Debian's libraries reference a newer glibc than the compiler's sysroot has. The tests run on
# Debian's glibc, which resolves those symbols.
set(CMAKE_EXE_LINKER_FLAGS_INIT -Wl,--allow-shlib-undefined)

get_filename_component(build ${CMAKE_CURRENT_LIST_DIR}/../build ABSOLUTE)
set(CMAKE_CXX_COMPILER ${build}/conda/aarch64/bin/aarch64-conda-linux-gnu-g++)
set(root ${build}/aarch64-root)
set(CMAKE_FIND_ROOT_PATH ${root})
include(${CMAKE_CURRENT_LIST_DIR}/cross.cmake)
