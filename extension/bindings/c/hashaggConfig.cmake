# find_package(hashagg) defines hashagg::hashagg. The application supplies SQLite.
if(CMAKE_VERSION VERSION_LESS 4.4)
  set(hashagg_FOUND FALSE)
  set(hashagg_NOT_FOUND_MESSAGE "hashagg requires CMake 4.4 or later, not ${CMAKE_VERSION}.")
  return()
endif()
foreach(hashagg_language IN ITEMS C CXX)
  if(CMAKE_${hashagg_language}_COMPILER_ID STREQUAL "GNU" AND
     CMAKE_${hashagg_language}_COMPILER_VERSION VERSION_LESS 16)
    set(hashagg_FOUND FALSE)
    string(CONCAT hashagg_NOT_FOUND_MESSAGE "libhashagg.a requires the libstdc++ of GCC 16 or "
                  "later, but the compiler is GCC ${CMAKE_${hashagg_language}_COMPILER_VERSION}.")
    return()
  endif()
endforeach()

include(CMakeFindDependencyMacro)
find_dependency(Threads)

if(NOT TARGET hashagg::hashagg)
  # The library is in PREFIX/lib, or in Debian's PREFIX/lib/TRIPLET.
  get_filename_component(hashagg_lib "${CMAKE_CURRENT_LIST_DIR}/../.." REALPATH)
  find_path(hashagg_INCLUDE_DIR hashagg.h NO_DEFAULT_PATH
            PATHS "${hashagg_lib}/../include" "${hashagg_lib}/../../include")
  add_library(hashagg::hashagg STATIC IMPORTED)
  set_target_properties(hashagg::hashagg PROPERTIES
                        IMPORTED_LOCATION "${hashagg_lib}/libhashagg.a"
                        INTERFACE_INCLUDE_DIRECTORIES "${hashagg_INCLUDE_DIR}"
                        INTERFACE_LINK_LIBRARIES "Threads::Threads;stdc++;m")
endif()
