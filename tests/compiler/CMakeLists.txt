wootz_test(compiler wootz_compiler wootz_oracle wootz_pt2 wootz_zipped)

# The kernels' tests again, for each WOOTZ_TEST_DEVICE of differential.hpp.
set(kernel_tests Kernels.Maps:Kernels.Rows:Kernels.Indexing:Kernels.Reinterpret)
string(APPEND kernel_tests :Kernels.Block*)
string(APPEND kernel_tests :Kernels.Matmul:Kernels.Products*:Kernels.Convolution*)
set(only_on_cuda :Kernels.EveryBlockFormat)  # NVRTC would take most of a minute.
string(APPEND kernel_tests :Kernels.Attention:CachedAttention.Follows*:CachedAttention.Reads*:CachedAttention.OneToken*)
foreach(device cuda nvrtc)
  add_test(NAME compiler_${device} COMMAND compiler_test --gtest_filter=${kernel_tests}${only_on_${device}})
  set_tests_properties(compiler_${device} PROPERTIES
    ENVIRONMENT "WOOTZ_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache;WOOTZ_TEST_DEVICE=${device}")
endforeach()
set_property(TEST compiler_cuda APPEND PROPERTY ENVIRONMENT LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/tests/cuda/standin)
