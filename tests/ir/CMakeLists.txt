wootz_test(ir wootz_ir)
