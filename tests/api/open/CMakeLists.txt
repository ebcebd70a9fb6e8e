wootz_test(open wootz_open wootz::runtime)
