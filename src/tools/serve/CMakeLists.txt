# Boost is slow to compile, so only the two files of http/ include it.
wootz_library(serve PUBLIC wootz_language)
target_include_directories(wootz_serve SYSTEM PRIVATE ${BOOST_INCLUDE_DIR})
# Beast's assertions would end the process, and a request that arrives in odd pieces can trip one harmlessly.
target_compile_definitions(wootz_serve PRIVATE BOOST_DISABLE_ASSERTS BOOST_BEAST_USE_STD_STRING_VIEW)
wootz_embed_page(wootz_serve chat_page.inc ${CMAKE_CURRENT_SOURCE_DIR}/page page.js)
