find_package(nlohmann_json REQUIRED)
wootz_layer(api PUBLIC wootz_runtime PRIVATE wootz_compiler wootz_pt2 nlohmann_json::nlohmann_json)
