find_package(nlohmann_json REQUIRED)
wootz_layer(inspect PUBLIC wootz_compiler PRIVATE nlohmann_json::nlohmann_json)
