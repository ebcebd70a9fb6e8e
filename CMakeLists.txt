cmake_minimum_required(VERSION 3.24)
project(wootz VERSION 0.1.0 LANGUAGES C CXX)

option(WOOTZ_TESTS "Build the tests" OFF)
option(WOOTZ_PYTHON "Build the Python package" ${WOOTZ_TESTS})

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
# Unique symbols cannot be made local, as the static runtime needs.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-gnu-unique>)

find_program(CCACHE ccache)
if(CCACHE)
  # With relative paths, copies of the tree share what they compile.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE})
endif()

include(cmake/layers.cmake)
if(WOOTZ_TESTS)
  enable_testing()
  add_subdirectory(bench)
  find_package(GTest REQUIRED)
  add_subdirectory(tests/support)
endif()

# Each layer uses only those before it.
wootz_add_layers(base runtime capi ir passes kernels codegen plan compiler pt2 trace inspect api library cli)
if(WOOTZ_TESTS)
  add_subdirectory(tests/threads)
endif()
if(WOOTZ_PYTHON)
  add_subdirectory(python)
endif()
