wootz_test(base wootz_base)
