# The command, with all that runs while it serves compiled for ThreadSanitizer. `make test-soak` builds it.
set(src ${PROJECT_SOURCE_DIR}/src)
file(GLOB sources CONFIGURE_DEPENDS ${src}/runtime/*.cpp ${src}/runtime/cpu/*.cpp)
file(GLOB_RECURSE serving CONFIGURE_DEPENDS ${src}/language/*.cpp ${src}/tools/serve/*.cpp)
set(alone language/sampling/sampler.cpp language/tokenizer/json_part.cpp language/tokenizer/pattern.cpp
  language/grammar/matcher.cpp)
list(TRANSFORM alone PREPEND ../../../../src/)

set(CMAKE_EXPORT_COMPILE_COMMANDS OFF)  # Editors and clang-tidy should see each file's ordinary flags.
add_executable(wootz_tsan $<TARGET_OBJECTS:wootz>)
wootz_sources(wootz_tsan tsan ${sources} ${serving} ALONE ${alone})
foreach(layer runtime language serve)
  target_include_directories(wootz_tsan SYSTEM PRIVATE $<TARGET_PROPERTY:wootz_${layer},INCLUDE_DIRECTORIES>)
  target_compile_definitions(wootz_tsan PRIVATE $<TARGET_PROPERTY:wootz_${layer},COMPILE_DEFINITIONS>)
endforeach()
target_compile_definitions(wootz_tsan PRIVATE $<$<TARGET_EXISTS:xgrammar>:WOOTZ_XGRAMMAR>)
target_compile_options(wootz_tsan PRIVATE -O0 -g1 -fsanitize=thread -ffp-contract=off)
target_link_options(wootz_tsan PRIVATE -fsanitize=thread)
target_link_libraries(wootz_tsan PRIVATE wootz_cli)
set_target_properties(wootz_tsan PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_dependencies(wootz_tsan wootz)
