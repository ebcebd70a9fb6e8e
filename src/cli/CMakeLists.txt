file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(wootz ${sources})
target_compile_definitions(wootz PRIVATE WOOTZ_VERSION="${PROJECT_VERSION}")
target_link_libraries(wootz PRIVATE wootz_api CLI11::CLI11)
