wootz_library(zip PUBLIC wootz_base PRIVATE ${ZIP_LIBRARY} ${DEFLATE_LIBRARY})
target_include_directories(wootz_zip SYSTEM PRIVATE ${ZIP_INCLUDE_DIR} ${DEFLATE_INCLUDE_DIR})
