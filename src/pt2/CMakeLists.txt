find_package(simdjson REQUIRED)
# libzip's own CMake package insists on its command-line tools, which distributions ship separately.
find_library(ZIP_LIBRARY zip REQUIRED)
find_path(ZIP_INCLUDE_DIR zip.h REQUIRED)
wootz_layer(pt2 PUBLIC wootz_ir PRIVATE simdjson::simdjson ${ZIP_LIBRARY})
target_include_directories(wootz_pt2 SYSTEM PRIVATE ${ZIP_INCLUDE_DIR})
