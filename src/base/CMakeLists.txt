find_package(fmt REQUIRED)
wootz_layer(base PUBLIC fmt::fmt)
