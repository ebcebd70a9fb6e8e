wootz_test(api wootz_api wootz::runtime)
