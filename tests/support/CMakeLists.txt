add_library(wootz_oracle STATIC oracle.cpp random_graph.cpp)
target_include_directories(wootz_oracle PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(wootz_oracle PRIVATE -O1)
target_link_libraries(wootz_oracle PUBLIC wootz_compiler GTest::gtest)

# For zipped.hpp.
add_library(wootz_zipped INTERFACE)
target_include_directories(wootz_zipped SYSTEM INTERFACE ${ZIP_INCLUDE_DIR})
target_link_libraries(wootz_zipped INTERFACE ${ZIP_LIBRARY})
