wootz_layer(trace PUBLIC wootz_compiler)
