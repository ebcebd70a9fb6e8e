# The thread tests again, under ThreadSanitizer. Only code that starts threads, or handles what they share, is compiled
# for it. The rest works on data of its own, and comes from the ordinary libraries.
set(src ${PROJECT_SOURCE_DIR}/src)
file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/threads/*.cpp
  ${src}/base/*.cpp ${src}/runtime/*.cpp ${src}/runtime/cpu/*.cpp ${src}/runtime/package/*.cpp
  ${src}/compiler/*.cpp ${src}/compiler/ir/*.cpp ${src}/compiler/ir/primitives/*.cpp ${src}/compiler/ir/reference/*.cpp
  ${src}/compiler/passes/*.cpp ${src}/compiler/toolchain/*.cpp ${src}/frontends/trace/*.cpp ${src}/api/c/*.cpp
  ${src}/language/engine/*.cpp)
set(alone base/hash.cpp base/hash_avx2.cpp)
list(TRANSFORM alone PREPEND ../../../src/)

set(CMAKE_EXPORT_COMPILE_COMMANDS OFF)  # Editors and clang-tidy should see each file's ordinary flags.
add_executable(threads_tsan_test)
wootz_sources(threads_tsan_test tsan ${sources} ALONE ${alone})
target_include_directories(threads_tsan_test SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/src/runtime/generated ${PROJECT_BINARY_DIR}/src/compiler)
target_compile_definitions(threads_tsan_test PRIVATE WOOTZ_VERSION="${PROJECT_VERSION}")
target_compile_options(threads_tsan_test PRIVATE -g1 -fsanitize=thread)
target_link_options(threads_tsan_test PRIVATE -fsanitize=thread)
add_dependencies(threads_tsan_test wootz_compiler)
wootz_sample_programs(tsan_programs -g1 -fsanitize=thread)
wootz_add_test(threads_tsan wootz_trace wootz_language tsan_programs)
