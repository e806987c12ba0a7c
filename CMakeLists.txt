cmake_minimum_required(VERSION 4.4)
project(hashagg VERSION 0.1.0 LANGUAGES CXX)

# The toolchain files lower this for conda-forge's cross compilers.
if(NOT DEFINED HASHAGG_MIN_GCC_VERSION)
  set(HASHAGG_MIN_GCC_VERSION 16)
endif()
if(NOT (CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND
        CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL HASHAGG_MIN_GCC_VERSION) AND
   NOT (CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND
        CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 22))
  message(FATAL_ERROR "hashagg requires GCC ${HASHAGG_MIN_GCC_VERSION} or Clang 22, or later, but "
                      "${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_ID} "
                      "${CMAKE_CXX_COMPILER_VERSION}. Set CXX and use a new build directory.")
endif()

option(HASHAGG_TESTS "Build the tests" OFF)
option(HASHAGG_WERROR "Treat compiler warnings as errors" OFF)
set(HASHAGG_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
set(HASHAGG_ABSEIL_SOURCE "" CACHE PATH "Compile abseil from this directory instead of finding it")

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
  endif()
elseif(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  # Optimise hashagg if the parent project sets no build type.
  add_compile_options(-O3 -DNDEBUG)
endif()

find_package(Threads REQUIRED)
if(HASHAGG_ABSEIL_SOURCE)
  set(ABSL_PROPAGATE_CXX_STD ON CACHE BOOL "")
  block(SCOPE_FOR VARIABLES)
    # Older abseil releases use deprecated CMake policies and deprecated parts of C++.
    set(CMAKE_POLICY_VERSION_MINIMUM 3.10)
    string(APPEND CMAKE_CXX_FLAGS " -w")
    add_subdirectory(${HASHAGG_ABSEIL_SOURCE} abseil EXCLUDE_FROM_ALL)
  endblock()
  include_directories(SYSTEM ${HASHAGG_ABSEIL_SOURCE})
elseif(NOT TARGET absl::strings)
  find_package(absl QUIET)
endif()
# Only the headers: every call goes to the host's own SQLite.
find_path(SQLite3_INCLUDE_DIR sqlite3ext.h)
if(NOT TARGET absl::strings OR NOT SQLite3_INCLUDE_DIR)
  message(FATAL_ERROR "hashagg requires abseil and SQLite's headers. On Debian and Ubuntu:\n"
                      "  sudo apt-get install libabsl-dev libsqlite3-dev")
endif()

# A fused multiply-add rounds once where SQLite rounds twice, so contraction stays off. -Wno-cpp
# silences the #warning in <ciso646>, which Debian's abseil includes.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-cpp -ffp-contract=off
                    $<$<BOOL:${HASHAGG_WERROR}>:-Werror>)
if(HASHAGG_SANITIZE)
  add_compile_options(-O1 -g1 -fno-omit-frame-pointer -fsanitize=${HASHAGG_SANITIZE}
                      -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${HASHAGG_SANITIZE})
endif()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS core/*.cc)
add_library(hashagg_core OBJECT ${core_sources})
target_include_directories(hashagg_core PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(hashagg_core PUBLIC absl::hash absl::strings Threads::Threads)

file(GLOB_RECURSE extension_sources CONFIGURE_DEPENDS extension/*.cc)
list(FILTER extension_sources EXCLUDE REGEX "/extension/bindings/")
add_library(hashagg_extension OBJECT ${extension_sources})
target_include_directories(hashagg_extension SYSTEM PUBLIC ${SQLite3_INCLUDE_DIR})
target_link_libraries(hashagg_extension PUBLIC hashagg_core)
set_source_files_properties(extension/api/entry.cc PROPERTIES
                            COMPILE_DEFINITIONS HASHAGG_VERSION="${PROJECT_VERSION}")

# Parsing these headers is most of the compile time of a typical file.
target_precompile_headers(
  hashagg_core PRIVATE <algorithm> <atomic> <chrono> <cmath> <expected> <format> <functional> <map>
  <memory> <mutex> <optional> <ranges> <set> <span> <string> <unordered_map> <variant> <vector>
  <absl/algorithm/container.h> <absl/cleanup/cleanup.h> <absl/hash/hash.h>
 <absl/functional/function_ref.h> <absl/strings/match.h>
  <absl/strings/str_cat.h> <absl/strings/str_join.h>)
if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
  target_precompile_headers(hashagg_extension REUSE_FROM hashagg_core)
endif()

include(extension/packaging/libraries.cmake)

if(HASHAGG_TESTS)
  find_package(SQLite3 REQUIRED)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(tests/docs)
endif()
