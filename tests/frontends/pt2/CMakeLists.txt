wootz_test(pt2 wootz_pt2 wootz_zipped)
