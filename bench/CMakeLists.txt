find_package(Threads REQUIRED)
add_executable(ceilings EXCLUDE_FROM_ALL ceilings.cpp)
target_compile_options(ceilings PRIVATE -O2 -march=native -ffp-contract=fast)
target_link_libraries(ceilings PRIVATE wootz_base Threads::Threads)

add_executable(phases EXCLUDE_FROM_ALL phases.cpp)
target_link_libraries(phases PRIVATE wootz_open)

add_executable(placement EXCLUDE_FROM_ALL placement.cpp)
target_link_libraries(placement PRIVATE wootz_compiler)

add_executable(latency EXCLUDE_FROM_ALL latency.cpp)
target_link_libraries(latency PRIVATE wootz_trace)

add_executable(c_calls EXCLUDE_FROM_ALL c_calls.cpp)
target_link_libraries(c_calls PRIVATE wootz::runtime)

add_executable(text EXCLUDE_FROM_ALL text.cpp)
target_link_libraries(text PRIVATE wootz_language)

add_executable(driver EXCLUDE_FROM_ALL interfaces/driver.cpp)
target_link_libraries(driver PRIVATE wootz::wootz wootz::runtime wootz::llm nlohmann_json::nlohmann_json)
