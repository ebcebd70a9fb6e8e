wootz_test(base wootz_base ALONE hash_test.cpp)
