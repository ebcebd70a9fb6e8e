wootz_library(onnx PUBLIC wootz_compiler wootz_onnx_file PRIVATE wootz_llm)
