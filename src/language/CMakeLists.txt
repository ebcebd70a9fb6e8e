wootz_layer(generation PUBLIC wootz_gguf wootz_jinja wootz_runtime PRIVATE ${PCRE2_LIBRARY} ${UTF8PROC_LIBRARY})
target_include_directories(wootz_generation SYSTEM PRIVATE ${PCRE2_INCLUDE_DIR} ${UTF8PROC_INCLUDE_DIR})
# A seed gives the same tokens everywhere only if every machine rounds alike.
set_source_files_properties(sampler.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
