# Fails unless each of these folders of src/ includes only its own headers and those of the folders before it. A link
# would not notice a header that is only inline code. A file belongs to the deepest of the folders that holds it.
function(wootz_check_layers)
  set(src ${PROJECT_SOURCE_DIR}/src)
  set(deepest_first ${ARGN})
  list(SORT deepest_first ORDER DESCENDING)
  list(JOIN deepest_first | any)
  file(GLOB_RECURSE files RELATIVE ${src} ${src}/*.[ch]pp)
  foreach(file IN LISTS files)
    if(NOT file MATCHES "^(${any})/")
      message(FATAL_ERROR "src/${file} is in no layer. Add its folder to wootz_check_layers in CMakeLists.txt.")
    endif()
    list(FIND ARGN ${CMAKE_MATCH_1} own)
    file(STRINGS ${src}/${file} includes REGEX "^#include \"(${any})/")
    foreach(include IN LISTS includes)
      string(REGEX MATCH "\"(${any})/" _ "${include}")
      list(FIND ARGN ${CMAKE_MATCH_1} used)
      if(used GREATER own)
        message(SEND_ERROR "src/${file} uses a later layer: ${include}")
      endif()
    endforeach()
  endforeach()
endfunction()

# Makes the library wootz_NAME from every source file under the current folder.
#
#   ALONE  as for wootz_sources
#   The remaining arguments, which come first, go to target_link_libraries.
function(wootz_library name)
  cmake_parse_arguments(PARSE_ARGV 1 its "" "" ALONE)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(wootz_${name} STATIC)
  wootz_sources(wootz_${name} common ${sources} ALONE ${its_ALONE})
  target_include_directories(wootz_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(wootz_${name} ${its_UNPARSED_ARGUMENTS})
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

# The same, for a program made from every source file in the current folder. ALONE is as for wootz_sources.
function(wootz_test name)
  cmake_parse_arguments(PARSE_ARGV 1 its "" "" ALONE)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_test)
  wootz_sources(${name}_test tests ${sources} ALONE ${its_ALONE})
  wootz_add_test(${name} ${its_UNPARSED_ARGUMENTS})
endfunction()
