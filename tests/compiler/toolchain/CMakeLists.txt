wootz_test(codegen wootz_codegen)
