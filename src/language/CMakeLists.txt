wootz_library(language PUBLIC wootz_gguf wootz_runtime PRIVATE ${PCRE2_LIBRARY} ${UTF8PROC_LIBRARY}
  ALONE sampling/sampler.cpp tokenizer/pre_tokenizer.cpp)
target_include_directories(wootz_language SYSTEM PRIVATE
  ${NLOHMANN_JSON_INCLUDE_DIR} ${PCRE2_INCLUDE_DIR} ${UTF8PROC_INCLUDE_DIR})
# A seed gives the same tokens everywhere only if every machine rounds alike.
set_source_files_properties(sampling/sampler.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
