wootz_library(onnx_file PUBLIC wootz_base)
target_include_directories(wootz_onnx_file SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
