wootz_test(llm wootz_llm)
