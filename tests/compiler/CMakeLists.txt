wootz_test(compiler wootz_compiler wootz_oracle wootz_pt2 wootz_zipped)

# The kernels' tests again, for each WOOTZ_TEST_DEVICE of differential.hpp.
string(JOIN : kernel_tests
  Kernels.Maps Kernels.Rows Kernels.Transposes Kernels.Scans Kernels.LongReductions Kernels.Indexing
  Kernels.Reinterpret Kernels.Sort Kernels.Assertions
  Kernels.Matmul* Kernels.Products* Kernels.Convolution* Kernels.Block* Kernels.EveryBlockFormat
  Kernels.Attention Kernels.AttentionOfFewQueries Kernels.AttentionRoundsItsOwnResult
  CachedAttention.Follows* CachedAttention.Reads* CachedAttention.OneToken*)
foreach(device cuda nvrtc)
  add_test(NAME compiler_${device} COMMAND compiler_test --gtest_filter=${kernel_tests})
  set_tests_properties(compiler_${device} PROPERTIES
    ENVIRONMENT "WOOTZ_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache;WOOTZ_TEST_DEVICE=${device}")
endforeach()
set_property(TEST compiler_cuda APPEND PROPERTY ENVIRONMENT LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/tests/cuda/standin)
