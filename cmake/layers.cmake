# Fails if src/NAME includes a header of a layer that has not been added yet. A link would not notice one that
# is only inline code.
function(wootz_check_includes name)
  set_property(GLOBAL APPEND PROPERTY WOOTZ_LAYERS ${name})
  get_property(allowed GLOBAL PROPERTY WOOTZ_LAYERS)
  list(JOIN allowed | allowed)
  file(GLOB_RECURSE files ${PROJECT_SOURCE_DIR}/src/${name}/*.[ch]pp)
  foreach(file IN LISTS files)
    file(STRINGS ${file} includes REGEX "^#include \"[a-z0-9_]+/")
    list(FILTER includes EXCLUDE REGEX "\"(${allowed}|wootz)/")
    if(includes)
      message(SEND_ERROR "${file} uses a later layer: ${includes}")
    endif()
  endforeach()
endfunction()

# Adds src/NAME for each name, and tests/NAME when tests are on.
function(wootz_add_layers)
  foreach(name IN LISTS ARGN)
    wootz_check_includes(${name})
    add_subdirectory(src/${name})
    if(WOOTZ_TESTS AND EXISTS ${PROJECT_SOURCE_DIR}/tests/${name}/CMakeLists.txt)
      add_subdirectory(tests/${name})
    endif()
  endforeach()
endfunction()

# Makes the library wootz_NAME from every source file under the current folder.
# The remaining arguments go to target_link_libraries.
function(wootz_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(wootz_${name} STATIC ${sources})
  target_include_directories(wootz_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(wootz_${name} ${ARGN})
  wootz_use_precompiled(common wootz_${name})
endfunction()

# Links the program NAME_test with GoogleTest and the remaining arguments, and gives it to CTest.
function(wootz_add_test name)
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_options(${name}_test PRIVATE -O0)
  target_link_libraries(${name}_test PRIVATE GTest::gmock GTest::gtest_main ${ARGN})
  add_test(NAME ${name} COMMAND ${name}_test)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT WOOTZ_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache)
endfunction()

# The same, for a program made from every source file in the current folder.
function(wootz_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_test ${sources})
  wootz_use_precompiled(tests ${name}_test)
  wootz_add_test(${name} ${ARGN})
endfunction()
