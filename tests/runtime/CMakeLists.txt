# Makes a library of hand-made programs, which need no compiler. The remaining arguments are options for compiling and
# linking.
function(wootz_sample_programs name)
  set(folder ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/sample)
  add_library(${name} STATIC ${folder}/programs.cpp)
  target_include_directories(${name} PUBLIC ${folder})
  target_compile_options(${name} PRIVATE -O0 ${ARGN})
  target_link_libraries(${name} PUBLIC wootz_runtime)

  # Two libraries with the same symbols and different behaviour.
  foreach(mark 1 2)
    set(kernels ${name}_kernels_${mark})
    add_library(${kernels} MODULE ${folder}/kernels.cpp)
    target_include_directories(${kernels} PRIVATE ${PROJECT_SOURCE_DIR}/src)
    target_compile_definitions(${kernels} PRIVATE MARK=${mark})
    target_compile_options(${kernels} PRIVATE ${ARGN})
    target_link_options(${kernels} PRIVATE ${ARGN})
    target_compile_definitions(${name} PUBLIC KERNELS_${mark}="$<TARGET_FILE:${kernels}>")
    add_dependencies(${name} ${kernels})
  endforeach()
endfunction()

wootz_sample_programs(sample_programs)
wootz_test(runtime sample_programs)
