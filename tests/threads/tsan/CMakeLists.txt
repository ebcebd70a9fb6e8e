# The thread tests again, under ThreadSanitizer. Only code that starts threads, or handles what they share, is compiled
# for it. The rest works on data of its own, and comes from the ordinary libraries.
set(src ${PROJECT_SOURCE_DIR}/src)
file(GLOB sources CONFIGURE_DEPENDS ../*.cpp
  ${src}/base/*.cpp ${src}/runtime/*.cpp ${src}/capi/*.cpp ${src}/compiler/*.cpp ${src}/trace/*.cpp
  ${src}/ir/reference/*.cpp ${src}/ir/graph.cpp ${src}/ir/interpreter.cpp ${src}/ir/provenance.cpp ${src}/ir/size.cpp
  ${src}/passes/constant_values.cpp ${src}/codegen/disk_cache.cpp ${src}/codegen/host_compiler.cpp
  ${src}/codegen/process.cpp ${src}/codegen/toolchain.cpp)

set(CMAKE_EXPORT_COMPILE_COMMANDS OFF)  # Editors and clang-tidy should see each file's ordinary flags.
add_executable(threads_tsan_test ${sources})
target_include_directories(threads_tsan_test SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/src/runtime/generated)
target_compile_definitions(threads_tsan_test PRIVATE WOOTZ_VERSION="${PROJECT_VERSION}")
target_compile_options(threads_tsan_test PRIVATE -g1 -fsanitize=thread)
target_link_options(threads_tsan_test PRIVATE -fsanitize=thread)
add_dependencies(threads_tsan_test wootz_runtime)
wootz_use_precompiled(tsan threads_tsan_test)
wootz_sample_programs(tsan_programs -g1 -fsanitize=thread)
wootz_add_test(threads_tsan wootz_trace tsan_programs)
