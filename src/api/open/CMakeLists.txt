wootz_layer(api PUBLIC wootz_inspect PRIVATE wootz_llm wootz_pt2 nlohmann_json::nlohmann_json)
