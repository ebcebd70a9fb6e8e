wootz_library(language PUBLIC wootz_gguf wootz_runtime PRIVATE ${PCRE2_LIBRARY} ${UTF8PROC_LIBRARY}
  ALONE grammar/matcher.cpp sampling/sampler.cpp tokenizer/json_part.cpp tokenizer/pattern.cpp)
target_include_directories(wootz_language SYSTEM PRIVATE
  ${NLOHMANN_JSON_INCLUDE_DIR} ${PCRE2_INCLUDE_DIR} ${UTF8PROC_INCLUDE_DIR})
# A seed gives the same tokens everywhere only if every machine rounds alike.
set_source_files_properties(sampling/sampler.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)

if(TARGET xgrammar)
  target_sources(wootz_language PRIVATE $<TARGET_OBJECTS:xgrammar>)
  target_include_directories(wootz_language SYSTEM PRIVATE $<TARGET_PROPERTY:xgrammar,INTERFACE_INCLUDE_DIRECTORIES>)
  set_source_files_properties(grammar/matcher.cpp PROPERTIES COMPILE_DEFINITIONS WOOTZ_XGRAMMAR)
endif()
