wootz_layer(codegen PUBLIC wootz_ir wootz_runtime wootz_kernels)
if(WOOTZ_SANITIZED)
  target_compile_definitions(wootz_codegen PUBLIC WOOTZ_SANITIZED)
endif()
