wootz_test(plan wootz_compiler)
