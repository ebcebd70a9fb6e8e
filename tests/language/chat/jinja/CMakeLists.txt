wootz_test(jinja wootz_language)

add_executable(render_templates render/main.cpp)
set_target_properties(render_templates PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(render_templates PRIVATE wootz_language)
