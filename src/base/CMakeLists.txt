wootz_layer(base PUBLIC fmt::fmt)
