wootz_layer(gguf PUBLIC wootz_base)
