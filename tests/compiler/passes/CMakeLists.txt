wootz_test(passes wootz_passes wootz_oracle)
