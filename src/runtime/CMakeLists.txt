find_package(Threads REQUIRED)

wootz_library(runtime PUBLIC wootz_base PRIVATE Threads::Threads ${CMAKE_DL_LIBS}
  ALONE check_request.cpp cpu/parse_target.cpp cuda/blas.cpp cuda/driver.cpp package/writer.cpp package/cuda_writer.cpp
        replacement.cpp)

set(schema ${CMAKE_CURRENT_SOURCE_DIR}/package/package.fbs)
add_custom_command(
  OUTPUT generated/package_generated.h
  COMMAND ${FLATC} --cpp -o generated ${schema}
  DEPENDS ${schema})
target_sources(wootz_runtime PRIVATE generated/package_generated.h)
target_include_directories(wootz_runtime SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
