wootz_layer(pt2 PUBLIC wootz_ir PRIVATE simdjson::simdjson ${ZIP_LIBRARY} ${DEFLATE_LIBRARY})
target_include_directories(wootz_pt2 SYSTEM PRIVATE ${ZIP_INCLUDE_DIR} ${DEFLATE_INCLUDE_DIR})
