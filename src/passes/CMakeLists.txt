wootz_layer(passes PUBLIC wootz_ir)
