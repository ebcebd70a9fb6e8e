cmake_minimum_required(VERSION 3.24)
project(wootz VERSION 0.1.0 LANGUAGES C CXX)

option(WOOTZ_COMPILER "Build the compiler, not just the runtime" ON)
option(WOOTZ_LLM "Build libwootz_llm even without the compiler" OFF)
option(WOOTZ_TESTS "Build the tests" OFF)
option(WOOTZ_PYTHON "Build the Python package" ${WOOTZ_TESTS})
option(WOOTZ_SANITIZED "Sanitize generated code and link the fuzzers, as in the asan preset" OFF)

if(NOT WOOTZ_COMPILER AND (WOOTZ_TESTS OR WOOTZ_PYTHON))
  message(FATAL_ERROR "The tests and the Python package need the compiler: turn them off, or WOOTZ_COMPILER on.")
endif()

if(WOOTZ_COMPILER)
  set(WOOTZ_LLM ON)
endif()

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
# In a batch, GCC takes each source for a header, whose classes must not use an unnamed namespace.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
# So that a library or a program takes only the functions that it uses from a batch of sources.
add_compile_options(-ffunction-sections)
add_link_options(LINKER:--gc-sections)
# Unique symbols cannot be made local, as the static runtime needs.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-gnu-unique>)

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER env
    CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}  # With relative paths, build folders share what they compile.
    CCACHE_DEPEND=1  # A miss then needs no run of the preprocessor.
    CCACHE_SLOPPINESS=pch_defines,time_macros  # Without these, it does not cache users of precompiled headers.
    ${CCACHE})
endif()

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/precompiled_headers.cmake)
include(cmake/sources.cmake)
include(cmake/layers.cmake)
include(cmake/c_library.cmake)
if(WOOTZ_LLM)
  include(cmake/xgrammar/xgrammar.cmake)
endif()

wootz_check_layers(
  base
  formats/zip formats/npy formats/gguf formats/safetensors formats/onnx
  runtime
  language/tokenizer language/chat/jinja language/chat language/grammar language/reply
  language/sampling language/engine language/embedding language/model
  compiler/ir compiler/ops compiler/fusion compiler/passes compiler/precision
  compiler/toolchain compiler/codegen compiler/cpu compiler/cuda compiler/plan
  compiler compiler/emit
  frontends/pt2 frontends/trace frontends/llm frontends/onnx
  inspect
  api/hub api/open api/session api/c api/cpp
  tools/serve tools/cli)

set(folders base runtime api/c)
if(WOOTZ_LLM)
  list(APPEND folders formats/gguf language api/c/llm)
endif()
if(WOOTZ_COMPILER)
  list(APPEND folders
    formats/zip formats/npy formats/safetensors formats/onnx compiler
    frontends/pt2 frontends/trace frontends/llm frontends/onnx inspect
    api/hub api/open api/session api/cpp tools/serve tools/cli)
endif()
foreach(folder IN LISTS folders)
  add_subdirectory(src/${folder})
endforeach()

if(WOOTZ_TESTS)
  enable_testing()
  add_subdirectory(bench)
  add_subdirectory(tests)
endif()
if(WOOTZ_PYTHON)
  add_subdirectory(python)
endif()
include(cmake/install.cmake)
