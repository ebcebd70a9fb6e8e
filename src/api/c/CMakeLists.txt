file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(wootz_capi OBJECT)
wootz_sources(wootz_capi common ${sources} ALONE library.cpp)
target_link_libraries(wootz_capi PUBLIC wootz_runtime)
set_source_files_properties(library.cpp PROPERTIES COMPILE_DEFINITIONS WOOTZ_VERSION="${PROJECT_VERSION}")

add_library(wootz_embedded_fmt OBJECT embedded/fmt.cpp)
target_link_libraries(wootz_embedded_fmt PRIVATE fmt::fmt-header-only)
target_compile_options(wootz_embedded_fmt PRIVATE -Os)

wootz_c_library(runtime OBJECTS wootz_capi SYMBOLS wootz_* LAYERS wootz_runtime wootz_base)
