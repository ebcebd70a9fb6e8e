wootz_test(ir wootz_compiler ALONE size_number_test.cpp)
target_compile_definitions(ir_test PRIVATE WOOTZ_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
