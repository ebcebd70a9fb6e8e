wootz_test(ir wootz_ir)
target_compile_definitions(ir_test PRIVATE WOOTZ_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
