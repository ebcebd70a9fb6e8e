wootz_test(capi wootz::runtime sample_programs)

find_package(fmt REQUIRED)
add_executable(static_runtime_test static/main.c static/own_fmt.cpp)
target_compile_options(static_runtime_test PRIVATE $<$<COMPILE_LANGUAGE:C>:-pedantic-errors -Wstrict-prototypes>)
target_link_libraries(static_runtime_test PRIVATE wootz::runtime_static fmt::fmt)
set_target_properties(static_runtime_test PROPERTIES
  C_STANDARD 11 C_EXTENSIONS OFF RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_test(NAME static_runtime COMMAND static_runtime_test)

# Unoptimised or instrumented libraries are larger, and need more.
if(CMAKE_BUILD_TYPE STREQUAL Release)
  add_test(NAME runtime_libraries
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_libraries.sh ${PROJECT_SOURCE_DIR}/include/wootz/wootz.h
            $<TARGET_FILE:wootz_runtime_shared> $<TARGET_FILE:wootz_runtime_static>)
endif()

add_executable(read_digit_c ${PROJECT_SOURCE_DIR}/examples/digits/read_digit.c)
add_executable(read_digit_cpp ${PROJECT_SOURCE_DIR}/examples/digits/read_digit.cpp)
target_link_libraries(read_digit_c PRIVATE wootz::runtime)
target_link_libraries(read_digit_cpp PRIVATE wootz::runtime)
