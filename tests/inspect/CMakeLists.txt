wootz_test(inspect wootz_inspect)
