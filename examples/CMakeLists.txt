# Programs that run a package through an installed Wootz. See docs/reference/c.md.
cmake_minimum_required(VERSION 3.24)
project(wootz_examples LANGUAGES C CXX)

find_package(wootz REQUIRED)

add_executable(read_digit_c digits/read_digit.c)
target_compile_features(read_digit_c PRIVATE c_std_11)
target_link_libraries(read_digit_c PRIVATE wootz::runtime)

add_executable(read_digit_cpp digits/read_digit.cpp)
target_compile_features(read_digit_cpp PRIVATE cxx_std_20)
target_link_libraries(read_digit_cpp PRIVATE wootz::runtime)

if(TARGET wootz::llm)
  foreach(program ask classify)
    add_executable(${program} chat/${program}.c)
    target_compile_features(${program} PRIVATE c_std_11)
    target_link_libraries(${program} PRIVATE wootz::llm)
  endforeach()

  foreach(program embed embed_onnx)
    add_executable(${program} embed/${program}.c)
    target_compile_features(${program} PRIVATE c_std_11)
    target_link_libraries(${program} PRIVATE wootz::llm wootz::runtime m)
  endforeach()
endif()
