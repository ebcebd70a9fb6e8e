wootz_library(trace PUBLIC wootz_compiler)
