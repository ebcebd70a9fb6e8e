wootz_layer(ir PUBLIC wootz_base)
