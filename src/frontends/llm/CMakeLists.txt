wootz_layer(llm PUBLIC wootz_gguf wootz_ir wootz_runtime)
