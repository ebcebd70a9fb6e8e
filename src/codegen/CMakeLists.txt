wootz_layer(codegen PUBLIC wootz_ir wootz_runtime wootz_kernels)
