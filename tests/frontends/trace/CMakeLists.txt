wootz_test(trace wootz_trace)

# The noise has a variance of 1 along each of 32 axes, and so the right clusters leave a distance of 32.
add_executable(kmeans ${PROJECT_SOURCE_DIR}/examples/kmeans/kmeans.cpp)
target_link_libraries(kmeans PRIVATE wootz_trace)
add_test(NAME kmeans COMMAND kmeans)
set_tests_properties(kmeans PROPERTIES
  PASS_REGULAR_EXPRESSION "step 5: mean squared distance (31\\.9|32\\.0).\ncompiles: 2\n"
  ENVIRONMENT WOOTZ_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache)
