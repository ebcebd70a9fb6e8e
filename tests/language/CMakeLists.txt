wootz_test(language wootz_language)

foreach(program chat_tokens replies)
  add_executable(${program} ${program}/main.cpp)
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_link_libraries(${program} PRIVATE wootz_language)
endforeach()
