wootz_test(threads wootz_trace wootz_language wootz::runtime sample_programs)

# ThreadSanitizer cannot be combined with AddressSanitizer.
if(NOT WOOTZ_SANITIZED)
  add_subdirectory(tsan)
endif()
