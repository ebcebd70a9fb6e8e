wootz_library(base PUBLIC fmt::fmt ALONE hash.cpp hash_avx2.cpp salted_hash.cpp)
