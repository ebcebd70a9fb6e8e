# The headers in the folders below this one are compiled with generated code, so the library carries their text.
set(root ${PROJECT_SOURCE_DIR}/src)
file(GLOB_RECURSE paths CONFIGURE_DEPENDS RELATIVE ${root} *.hpp)
list(REMOVE_ITEM paths compiler/toolchain/embedded.hpp)
list(APPEND paths base/block_format.hpp base/block_layout.hpp runtime/cpu/kernel_abi.hpp runtime/cuda/kernel_abi.hpp)
list(TRANSFORM paths PREPEND ${root}/ OUTPUT_VARIABLE files)

set(embedded ${CMAKE_CURRENT_BINARY_DIR}/embedded_headers.inc)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DROOT=${root} "-DPATHS=${paths}" -DOUTPUT=${embedded}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS ${files} embed.cmake
  COMMENT "Embedding the kernel headers"
  VERBATIM)

wootz_layer(kernels)
target_sources(wootz_kernels PRIVATE ${embedded})
target_include_directories(wootz_kernels PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
