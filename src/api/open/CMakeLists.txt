wootz_library(open PUBLIC wootz_compiler wootz_language PRIVATE wootz_llm wootz_pt2)
