wootz_test(inspect wootz_inspect wootz_pt2 wootz_oracle)
target_compile_definitions(inspect_test PRIVATE DIGITS_MODEL="${PROJECT_SOURCE_DIR}/examples/digits/model.pt2")
