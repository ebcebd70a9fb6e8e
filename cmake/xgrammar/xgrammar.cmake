# Compiles XGrammar's C++ core as the objects of the target xgrammar, if its sources are there.

set(xgrammar_name xgrammar-0.2.9)
set(WOOTZ_XGRAMMAR_DIR "" CACHE PATH "The sources of ${xgrammar_name}, as scripts/fetch_xgrammar.py leaves them")

if(WOOTZ_XGRAMMAR_DIR)
  set(xgrammar_dir ${WOOTZ_XGRAMMAR_DIR})
  if(NOT EXISTS ${xgrammar_dir}/cpp/earley_parser.cc)
    message(FATAL_ERROR "WOOTZ_XGRAMMAR_DIR is ${xgrammar_dir}, which does not hold the sources of ${xgrammar_name}.")
  endif()
else()
  set(xgrammar_dir ${PROJECT_SOURCE_DIR}/.venv/${xgrammar_name})  # From scripts/setup.sh.
  if(SKBUILD AND NOT EXISTS ${xgrammar_dir})  # `pip install` has no step before this one.
    set(xgrammar_dir ${PROJECT_BINARY_DIR}/${xgrammar_name})
    if(NOT EXISTS ${xgrammar_dir})
      execute_process(COMMAND ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/scripts/fetch_xgrammar.py ${xgrammar_dir})
    endif()
  endif()
  if(NOT EXISTS ${xgrammar_dir})
    message(WARNING "This build will refuse JSON schemas, regular expressions and grammars, since it has no XGrammar. "
                    "Run scripts/fetch_xgrammar.py FOLDER, and set WOOTZ_XGRAMMAR_DIR to that folder.")
    return()
  endif()
endif()

set(xgrammar_patched ${PROJECT_BINARY_DIR}/xgrammar-patched)
include(${CMAKE_CURRENT_LIST_DIR}/patches.cmake)

add_library(xgrammar OBJECT ${CMAKE_CURRENT_LIST_DIR}/compiling.cpp ${CMAKE_CURRENT_LIST_DIR}/matching.cpp)
target_include_directories(xgrammar PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(xgrammar SYSTEM
  PUBLIC ${xgrammar_dir}/include ${xgrammar_dir}/3rdparty/dlpack/include
  PRIVATE ${xgrammar_patched} ${xgrammar_dir}/cpp ${xgrammar_dir}/3rdparty/picojson)
target_compile_definitions(xgrammar PRIVATE XGRAMMAR_LOG_CUSTOMIZE=1)
set_target_properties(xgrammar PROPERTIES CXX_STANDARD 17 EXPORT_COMPILE_COMMANDS OFF)
set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/compiling.cpp PROPERTIES COMPILE_OPTIONS -O1)
