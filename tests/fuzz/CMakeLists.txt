# In the asan preset each target is a fuzzer. Elsewhere it replays the files that it is given.

foreach(part target replay text_mutator)
  add_library(fuzz_${part} OBJECT EXCLUDE_FROM_ALL ${part}.cpp)
  target_include_directories(fuzz_${part} PUBLIC ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(fuzz_${part} PUBLIC wootz_base)
endforeach()
add_custom_target(fuzzers)

# Makes fuzz/NAME from targets/NAME.cpp and these libraries. TEXT mutates its input by words.
function(wootz_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 its TEXT "" "")
  set(program ${name}_fuzzer)
  add_executable(${program} targets/${name}.cpp)
  add_dependencies(fuzzers ${program})
  set_target_properties(${program} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)
  target_compile_options(${program} PRIVATE -O0)
  target_link_libraries(${program} PRIVATE fuzz_target ${its_UNPARSED_ARGUMENTS})
  if(NOT WOOTZ_SANITIZED)
    target_link_libraries(${program} PRIVATE fuzz_replay)
    return()
  endif()
  target_link_options(${program} PRIVATE -fsanitize=fuzzer)
  if(its_TEXT)
    target_link_libraries(${program} PRIVATE fuzz_text_mutator)
  endif()
endfunction()

wootz_fuzzer(archive wootz_pt2)
wootz_fuzzer(export_json TEXT wootz_pt2 wootz_zipped GTest::gtest)
wootz_fuzzer(samples wootz_pt2 wootz_zipped GTest::gtest)
wootz_fuzzer(gguf wootz_llm)
wootz_fuzzer(tokenizer wootz_generation)
wootz_fuzzer(jinja TEXT wootz_jinja)

wootz_fuzzer(ir_text TEXT wootz_ir)
target_compile_definitions(ir_text_fuzzer PRIVATE WOOTZ_WEIGHTS="${PROJECT_SOURCE_DIR}/tests/ir/version1")

wootz_fuzzer(package wootz_runtime)
target_include_directories(package_fuzzer SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/src/runtime/generated)

# With wootz_api, these would wait for the whole compiler to be built.
set(api ${PROJECT_SOURCE_DIR}/src/api)
wootz_fuzzer(npy wootz_runtime)
target_sources(npy_fuzzer PRIVATE ${api}/npy.cpp ${api}/conversion.cpp)
wootz_fuzzer(npz wootz_pt2 wootz_runtime)
target_sources(npz_fuzzer PRIVATE ${api}/npz.cpp ${api}/npy.cpp ${api}/conversion.cpp)
