wootz_layer(passes PUBLIC wootz_ir PRIVATE wootz_runtime)
