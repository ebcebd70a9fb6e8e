wootz_test(kernels wootz_codegen)
# The sweeps are too slow unoptimised.
set_source_files_properties(accuracy_test.cpp PROPERTIES COMPILE_OPTIONS -O2)
