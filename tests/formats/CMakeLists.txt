wootz_test(formats wootz_npy)
