wootz_library(pt2 PUBLIC wootz_compiler wootz_zip PRIVATE simdjson::simdjson)
