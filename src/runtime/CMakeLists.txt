find_package(Threads REQUIRED)
wootz_layer(runtime PUBLIC wootz_base PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
