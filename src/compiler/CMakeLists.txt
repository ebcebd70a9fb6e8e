wootz_layer(compiler PUBLIC wootz_passes wootz_plan)
