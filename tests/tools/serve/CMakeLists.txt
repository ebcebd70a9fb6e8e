# tests/python/test_serve*.py are the server's clients.
add_executable(scripted_server)
wootz_sources(scripted_server common ${CMAKE_CURRENT_SOURCE_DIR}/scripted_server.cpp ALONE scripted_server.cpp)
set_target_properties(scripted_server PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_include_directories(scripted_server PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(scripted_server PRIVATE wootz_serve)

# ThreadSanitizer cannot be combined with AddressSanitizer.
if(NOT WOOTZ_SANITIZED)
  add_subdirectory(tsan EXCLUDE_FROM_ALL)
endif()
