# NVIDIA's headers, from the toolkit or else from the packages of the 'test' group. Those may be installed after
# this runs, and the globs then make it run again.
file(GLOB toolkit CONFIGURE_DEPENDS /usr/local/cuda/include/cublasLt.h)
file(GLOB packages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/.venv/lib/python3*/site-packages/nvidia/cu13/include/cublasLt.h)
add_library(nvidia_headers INTERFACE)
if(toolkit OR packages)
  set(found ${toolkit} ${packages})
  list(GET found 0 header)
  cmake_path(GET header PARENT_PATH folder)
  target_include_directories(nvidia_headers SYSTEM INTERFACE ${folder})
endif()

add_subdirectory(standin)

wootz_test(cuda wootz_api wootz::runtime wootz_trace wootz_oracle cuda_standin)
