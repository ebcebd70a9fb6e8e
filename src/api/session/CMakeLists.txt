wootz_library(session PUBLIC wootz_open wootz_inspect)
