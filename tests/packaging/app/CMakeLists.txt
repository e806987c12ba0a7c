# An application that compiles SQLite in, with and without extension loading.
cmake_minimum_required(VERSION 4.4)
project(app LANGUAGES C CXX)
set(CMAKE_C_STANDARD 23)

if(HASHAGG_URL)
  include(FetchContent)
  FetchContent_Declare(hashagg GIT_REPOSITORY ${HASHAGG_URL} GIT_TAG ${HASHAGG_COMMIT})
  FetchContent_MakeAvailable(hashagg)
else()
  find_package(hashagg 0.1 REQUIRED)
endif()

foreach(program with_loading without_loading)
  add_executable(${program} main.c ${SQLite3_INCLUDE_DIR}/sqlite3.c)
  target_include_directories(${program} PRIVATE ${SQLite3_INCLUDE_DIR})
  target_link_libraries(${program} PRIVATE hashagg::hashagg ${CMAKE_DL_LIBS})
endforeach()
target_compile_definitions(without_loading PRIVATE SQLITE_OMIT_LOAD_EXTENSION)
