wootz_layer(plan PUBLIC wootz_codegen)
