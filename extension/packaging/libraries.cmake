# The public libraries. The first two are built from the same object files.
#   hashagg           hashagg.so or hashagg.dll, which SQLite loads
#   hashagg::hashagg  libhashagg.a, for an application that compiles SQLite in
#   hashagg_preload   hashagg_preload.so, which the script hashagg-run preloads

set(c_binding ${PROJECT_SOURCE_DIR}/extension/bindings/c)

add_library(hashagg MODULE $<TARGET_OBJECTS:hashagg_core> $<TARGET_OBJECTS:hashagg_extension>)
set_target_properties(hashagg PROPERTIES PREFIX "")
if(WIN32)
  target_sources(hashagg PRIVATE ${PROJECT_SOURCE_DIR}/extension/packaging/exports.def)
else()
  # nodelete keeps the library mapped after dlclose(), as KeepLibraryLoaded() does on Windows.
  target_link_options(hashagg PRIVATE LINKER:--as-needed LINKER:--no-undefined LINKER:-z,nodelete
                      LINKER:--version-script=${PROJECT_SOURCE_DIR}/extension/packaging/exports.map)
  # The host process may have loaded an older libstdc++, so link a private copy, which exports.map
  # hides. libgcc stays shared: an exception thrown in a shared abseil needs the same unwinder.
  target_link_options(hashagg PRIVATE -static-libstdc++)
endif()

# ROUTINE(function, member) for each member of sqlite3_api_routines.
file(STRINGS ${SQLite3_INCLUDE_DIR}/sqlite3ext.h routines REGEX "^#define sqlite3_.* sqlite3_api->")
list(TRANSFORM routines REPLACE "^#define ([^ ]+) +sqlite3_api->([^ ]+).*" "ROUTINE(\\1, \\2)")
list(JOIN routines "\n" routines)
file(CONFIGURE OUTPUT generated/routines.inc CONTENT "${routines}\n")

# Its entry point is compiled again, to accept a call without SQLite's table of routines.
add_library(hashagg_static STATIC extension/api/entry.cc ${c_binding}/linked_routines.cc
            ${c_binding}/hashagg_prepare.cc ${c_binding}/prepare.cc
            $<TARGET_OBJECTS:hashagg_core>
            "$<FILTER:$<TARGET_OBJECTS:hashagg_extension>,EXCLUDE,/extension/api/entry\\.cc\\.o>")
add_library(hashagg::hashagg ALIAS hashagg_static)
set_target_properties(hashagg_static PROPERTIES OUTPUT_NAME hashagg EXCLUDE_FROM_ALL ON)
target_compile_definitions(hashagg_static PRIVATE HASHAGG_STATIC)
target_include_directories(hashagg_static INTERFACE ${c_binding}
                           PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/generated)
target_include_directories(hashagg_static SYSTEM PRIVATE ${SQLite3_INCLUDE_DIR})

if(LINUX AND PROJECT_IS_TOP_LEVEL AND NOT SKBUILD AND NOT CMAKE_CROSSCOMPILING)
  set(preload ${PROJECT_SOURCE_DIR}/extension/bindings/preload)
  add_library(hashagg_preload MODULE ${preload}/interpose.cc ${preload}/libraries.cc
              ${c_binding}/prepare.cc)
  set_target_properties(hashagg_preload PROPERTIES PREFIX "")
  target_include_directories(hashagg_preload PRIVATE ${PROJECT_SOURCE_DIR}
                                                     ${PROJECT_BINARY_DIR}/generated)
  target_include_directories(hashagg_preload SYSTEM PRIVATE ${SQLite3_INCLUDE_DIR})
  target_link_libraries(hashagg_preload PRIVATE ${CMAKE_DL_LIBS})
  target_link_options(hashagg_preload PRIVATE LINKER:--as-needed LINKER:--gc-sections
                      LINKER:--version-script=${preload}/exports.map -static-libstdc++)
  set(LIBRARY_DIRECTORY .)
  configure_file(${preload}/hashagg-run.in hashagg-run @ONLY)
endif()

foreach(library hashagg hashagg_static)
  target_link_libraries(${library} PRIVATE absl::hash absl::strings
                                           Threads::Threads)
endforeach()

if(SKBUILD)
  install(TARGETS hashagg DESTINATION hashagg)
elseif(PROJECT_IS_TOP_LEVEL)
  include(CMakePackageConfigHelpers)
  write_basic_package_version_file(hashaggConfigVersion.cmake COMPATIBILITY SameMinorVersion)
  include(GNUInstallDirs)
  install(TARGETS hashagg DESTINATION ${CMAKE_INSTALL_LIBDIR})
else()
  set_target_properties(hashagg PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
