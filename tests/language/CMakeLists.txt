wootz_test(language wootz_language)

add_executable(chat_tokens chat_tokens/main.cpp)
set_target_properties(chat_tokens PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(chat_tokens PRIVATE wootz_language)
