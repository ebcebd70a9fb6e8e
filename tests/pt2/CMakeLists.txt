wootz_test(pt2 wootz_pt2 ${ZIP_LIBRARY})
target_include_directories(pt2_test SYSTEM PRIVATE ${ZIP_INCLUDE_DIR})
