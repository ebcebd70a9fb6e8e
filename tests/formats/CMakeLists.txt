wootz_test(formats wootz_npy wootz_inspect)
