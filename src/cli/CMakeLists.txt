find_package(CLI11 REQUIRED)
add_executable(wootz main.cpp commands.cpp progress_line.cpp)
target_compile_definitions(wootz PRIVATE WOOTZ_VERSION="${PROJECT_VERSION}")
target_link_libraries(wootz PRIVATE wootz_api CLI11::CLI11)
