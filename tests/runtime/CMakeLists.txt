# Hand-made programs, which need no compiler.
add_library(sample_programs STATIC sample/programs.cpp)
target_include_directories(sample_programs PUBLIC sample)
target_compile_options(sample_programs PRIVATE -O0)
target_link_libraries(sample_programs PUBLIC wootz_runtime)

wootz_test(runtime sample_programs)

# Two libraries with the same symbols and different behaviour.
foreach(mark 1 2)
  add_library(runtime_test_kernels_${mark} MODULE sample/kernels.cpp)
  target_include_directories(runtime_test_kernels_${mark} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_definitions(runtime_test_kernels_${mark} PRIVATE MARK=${mark})
  target_compile_definitions(sample_programs PUBLIC KERNELS_${mark}="$<TARGET_FILE:runtime_test_kernels_${mark}>")
  add_dependencies(sample_programs runtime_test_kernels_${mark})
endforeach()
