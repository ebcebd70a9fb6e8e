wootz_library(llm PUBLIC wootz_compiler wootz_gguf)
