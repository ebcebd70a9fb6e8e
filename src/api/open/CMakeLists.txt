wootz_library(open PUBLIC wootz_inspect PRIVATE wootz_llm wootz_npy wootz_pt2 nlohmann_json::nlohmann_json)
