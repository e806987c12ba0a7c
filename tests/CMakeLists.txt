find_package(Catch2 REQUIRED)

# Connections, files and the comparison with native SQLite, for every program here.
file(GLOB support_sources CONFIGURE_DEPENDS support/*.cc suites/oracle.cc)
list(FILTER support_sources EXCLUDE REGEX "/main\\.cc$")
add_library(hashagg_test_support STATIC ${support_sources})
target_link_libraries(hashagg_test_support PUBLIC hashagg_extension SQLite3::SQLite3 Catch2::Catch2)
target_compile_definitions(hashagg_test_support PUBLIC HASHAGG_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
set(test_libraries hashagg_core hashagg_extension hashagg_test_support)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.cc)
if(HASHAGG_SANITIZE STREQUAL thread)
  # They replace operator new, which TSan's runtime does not allow.
  list(FILTER test_sources EXCLUDE REGEX "/faults_test\\.cc$")
endif()
if(WIN32)
  # They fork, or use other parts of POSIX.
  list(FILTER test_sources EXCLUDE REGEX "/(cgroup|faults|process|resources)_test\\.cc$")
endif()
add_executable(hashagg_tests support/main.cc ${test_sources})
target_link_libraries(hashagg_tests PRIVATE ${test_libraries})
# The tests spend their time in the library, so optimising them only slows the build.
target_compile_options(hashagg_tests PRIVATE -O0)
target_precompile_headers(hashagg_tests PRIVATE support/catch.h <filesystem> <functional> <map>
                          <thread> <absl/functional/function_ref.h> <absl/strings/str_cat.h>
                          <absl/strings/str_join.h>)
set_source_files_properties(support/main.cc PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
if(HASHAGG_SANITIZE)
  target_compile_definitions(hashagg_tests PRIVATE HASHAGG_SANITIZED)
endif()
if(HASHAGG_SANITIZE)
  # One process for each source file. In a single process, TSan comes to spend most of its time
  # hashing the stack traces of allocations.
  list(TRANSFORM test_sources REPLACE "^.*/|\\.cc$" "" OUTPUT_VARIABLE test_names)
  list(REMOVE_DUPLICATES test_names)
  foreach(name IN LISTS test_names)
    add_test(NAME ${name} COMMAND hashagg_tests --filenames-as-tags "[#${name}]")
  endforeach()
else()
  add_test(NAME unit COMMAND hashagg_tests)
endif()

# The examples load ./build/hashagg, so they run in a directory where that path is this build.
if(NOT HASHAGG_SANITIZE)
  find_program(SQLITE_SHELL sqlite3 REQUIRED)
  file(GLOB examples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/sql/*.sql)
  foreach(example IN LISTS examples)
    cmake_path(GET example STEM name)
    add_test(NAME example_${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run_example.sh
             ${SQLITE_SHELL} $<TARGET_FILE:hashagg> ${example})
    set_tests_properties(example_${name} PROPERTIES LABELS example)
  endforeach()
  # The path column of the hashagg_verify row that sql/demo.sql prints last.
  set_tests_properties(example_demo PROPERTIES ENVIRONMENT "EXPECTED_PATTERN=identical.*direct")
endif()

if(WIN32)
  add_test(NAME library COMMAND hashagg_tests [suites],[system],[statistics],[limits])
  set_tests_properties(library PROPERTIES ENVIRONMENT HASHAGG_LIBRARY=$<TARGET_FILE:hashagg>)
  # The fuzzer forks.
  return()
endif()

if(NOT HASHAGG_SANITIZE)
  # hashagg.so must load into a process whose libstdc++ is older than the compiler's.
  add_test(NAME symbol_versions COMMAND ${CMAKE_READELF} --version-info $<TARGET_FILE:hashagg>)
  set_tests_properties(symbol_versions PROPERTIES FAIL_REGULAR_EXPRESSION "GLIBCXX_|CXXABI_")
endif()

file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/*.cc)
list(FILTER fuzz_sources EXCLUDE REGEX "_(fuzzer|test)\\.cc$")
add_executable(hashagg_fuzz ${fuzz_sources})
target_link_libraries(hashagg_fuzz PRIVATE ${test_libraries})
target_compile_options(hashagg_fuzz PRIVATE -O1)
target_precompile_headers(hashagg_fuzz PRIVATE <algorithm> <chrono> <functional> <map> <ranges>
                          <absl/strings/str_cat.h> <absl/strings/str_join.h>)
add_test(NAME fuzz COMMAND hashagg_fuzz --seed=1 --count=10000)
add_test(NAME fuzz_low_memory
         COMMAND hashagg_fuzz --seed=2 --count=3000 --memory_limit=4096 --min_spilled=1000)

file(GLOB libfuzzer_sources CONFIGURE_DEPENDS fuzz/*_fuzzer.cc)
foreach(source IN LISTS libfuzzer_sources)
  cmake_path(GET source STEM name)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name} PRIVATE ${test_libraries})
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
endforeach()

add_custom_target(benchmarks)
file(GLOB bench_sources CONFIGURE_DEPENDS bench/*_bench.cc)
foreach(source IN LISTS bench_sources)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE hashagg_core absl::flat_hash_map)
  add_dependencies(benchmarks ${name})
endforeach()
