# Cross-builds for Windows with what .ci/windows-root unpacks, and tests under Wine.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(CMAKE_EXE_LINKER_FLAGS_INIT -static)
set(CMAKE_MODULE_LINKER_FLAGS_INIT "-static -s")

get_filename_component(build ${CMAKE_CURRENT_LIST_DIR}/../build ABSOLUTE)
set(CMAKE_CXX_COMPILER ${build}/conda/mingw/bin/x86_64-w64-mingw32-g++)
set(root ${build}/windows-root)
set(HASHAGG_ABSEIL_SOURCE ${root}/abseil CACHE PATH "")
set(CMAKE_FIND_ROOT_PATH ${root}/usr ${build}/conda/windows/Library)
set(CMAKE_PREFIX_PATH /)
include(${CMAKE_CURRENT_LIST_DIR}/cross.cmake)
