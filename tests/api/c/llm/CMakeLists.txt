# tests/python/test_install.py runs these, as built against an installed copy.
set(install ${PROJECT_SOURCE_DIR}/tests/install)
add_library(llm_programs OBJECT ${install}/llm.c ${install}/llm.cpp ${install}/embed.c ${install}/embed.cpp
  ${PROJECT_SOURCE_DIR}/examples/chat/ask.c ${PROJECT_SOURCE_DIR}/examples/chat/classify.c)
target_compile_options(llm_programs PRIVATE $<$<COMPILE_LANGUAGE:C>:-pedantic-errors -Wstrict-prototypes>)
target_link_libraries(llm_programs PRIVATE wootz::llm)
set_target_properties(llm_programs PROPERTIES C_STANDARD 11 C_EXTENSIONS OFF)

# tests/python/test_replace.py runs this.
add_executable(replace_llm replace_llm.cpp)
target_include_directories(replace_llm SYSTEM PRIVATE ${NLOHMANN_JSON_INCLUDE_DIR})
target_compile_options(replace_llm PRIVATE -O0)
target_link_libraries(replace_llm PRIVATE wootz::llm wootz::wootz)
set_target_properties(replace_llm PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
