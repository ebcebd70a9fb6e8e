wootz_test(compiler wootz_compiler wootz_oracle wootz_pt2 wootz_zipped)

# Runs the tests that match `filter` again. The remaining arguments set the variables of differential.hpp.
function(add_compiler_run name filter)
  add_test(NAME compiler_${name} COMMAND compiler_test --gtest_filter=${filter})
  set_property(TEST compiler_${name} PROPERTY ENVIRONMENT WOOTZ_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache ${ARGN})
endfunction()

string(JOIN : kernel_tests
  Kernels.Maps Kernels.Rows Kernels.Transposes Kernels.Scans Kernels.LongReductions Kernels.Indexing
  Kernels.Reinterpret Kernels.Sort Kernels.Assertions*
  Kernels.Matmul* Kernels.Products* Kernels.Convolution* Kernels.Block* Kernels.QuantizedProducts
  Kernels.Attention Kernels.AttentionOfFewQueries Kernels.AttentionInRanges Kernels.AttentionRoundsItsOwnResult
  Kernels.AttentionAsModelsSpellItOut
  CachedAttention.Follows* CachedAttention.Reads* CachedAttention.OneToken* PagedAttention.Agrees* Recurrent.Follows*)
set(on_standin WOOTZ_TEST_DEVICE=cuda LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/tests/cuda/standin)
# These take longest to compile, so `make test` leaves them to the exhaustive runs.
string(JOIN : slow_tests
  Kernels.BlockFormatsOnEveryTarget Kernels.BlockMatmulSchedules Kernels.MatmulOfOtherDtypes CachedAttention.Follows*)
add_compiler_run(cuda ${kernel_tests}:Cudnn.*-${slow_tests} ${on_standin})
add_compiler_run(nvrtc ${kernel_tests}-${slow_tests} WOOTZ_TEST_DEVICE=nvrtc)

add_compiler_run(all_targets * WOOTZ_TEST_TARGETS=all)
set(all_formats Kernels.EveryBlockFormat:Kernels.CodebooksAndSmallFloats)
add_compiler_run(all_formats ${all_formats}:${slow_tests}:QuantizedProduct.* ${on_standin})
add_compiler_run(all_pages PagedAttention.Agrees*:PagedAttention.AnIndex* WOOTZ_TEST_TARGETS=all ${on_standin})
add_compiler_run(without_cudnn Kernels.Convolution*:Kernels.Products* ${on_standin} WOOTZ_CUDA_CHOICES=kernel)
add_compiler_run(all_chips ${kernel_tests}:Cudnn.*:${all_formats} WOOTZ_TEST_DEVICE=nvrtc WOOTZ_TEST_TARGETS=all)
set_tests_properties(compiler_all_targets compiler_all_formats compiler_all_pages compiler_all_chips compiler_without_cudnn
  PROPERTIES LABELS exhaustive)
