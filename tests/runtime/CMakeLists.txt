wootz_test(runtime wootz_runtime)

# Two libraries with the same symbols and different behaviour.
foreach(mark 1 2)
  add_library(runtime_test_kernels_${mark} MODULE kernels/kernels.cpp)
  target_include_directories(runtime_test_kernels_${mark} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_definitions(runtime_test_kernels_${mark} PRIVATE MARK=${mark})
  target_compile_definitions(runtime_test PRIVATE KERNELS_${mark}="$<TARGET_FILE:runtime_test_kernels_${mark}>")
  add_dependencies(runtime_test runtime_test_kernels_${mark})
endforeach()
