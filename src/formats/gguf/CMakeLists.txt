wootz_library(gguf PUBLIC wootz_base)
