wootz_library(trace PUBLIC wootz_compiler ALONE ops/listed.cpp)

# An entry of wootz/ops.hpp may name any function of compiler/ops, so ops/listed.cpp includes all its headers.
file(GLOB includes CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/src/compiler/ops/*.hpp)
list(TRANSFORM includes REPLACE ".+" "#include \"\\0\"\n")
list(JOIN includes "" text)
file(CONFIGURE OUTPUT all_composites.inc CONTENT "${text}")
target_include_directories(wootz_trace PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
