wootz_test(standin cuda_standin)
target_compile_definitions(standin_test PRIVATE KERNELS="${CMAKE_CURRENT_SOURCE_DIR}/kernels.cu")
