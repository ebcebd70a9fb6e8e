wootz_library(npy PUBLIC wootz_base PRIVATE wootz_zip)
