wootz_test(toolchain wootz_compiler)
