wootz_test(cpu wootz_compiler ALONE accuracy_test.cpp)
# The sweeps are too slow unoptimised.
set_source_files_properties(accuracy_test.cpp PROPERTIES COMPILE_OPTIONS -O2)
