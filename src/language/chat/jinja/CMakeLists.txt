wootz_layer(jinja PUBLIC wootz_base PRIVATE ${UTF8PROC_LIBRARY})
target_include_directories(wootz_jinja SYSTEM PRIVATE ${NLOHMANN_JSON_INCLUDE_DIR} ${UTF8PROC_INCLUDE_DIR})
