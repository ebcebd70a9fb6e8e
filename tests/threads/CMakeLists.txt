# `make test` runs these under ThreadSanitizer.
wootz_test(threads wootz_trace wootz::runtime sample_programs)
