wootz_test(passes wootz_compiler wootz_oracle)
