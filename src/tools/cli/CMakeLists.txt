# All but main() is a library, for the tests.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(wootz_cli STATIC)
wootz_sources(wootz_cli common ${sources} ALONE config_command.cpp)
target_link_libraries(wootz_cli PUBLIC wootz_session PRIVATE CLI11::CLI11 wootz_llm wootz_npy wootz_serve nlohmann_json::nlohmann_json
  ${EDIT_LIBRARY})
target_include_directories(wootz_cli SYSTEM PRIVATE ${EDIT_INCLUDE_DIR})

# What `wootz config` prints.
file(RELATIVE_PATH to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH to_include ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
wootz_static_flags(runtime_flags runtime)
wootz_static_flags(llm_flags llm runtime)
set_property(SOURCE config_command.cpp PROPERTY COMPILE_DEFINITIONS
  WOOTZ_BIN_TO_LIB="${to_lib}" WOOTZ_BIN_TO_INCLUDE="${to_include}"
  WOOTZ_RUNTIME_FLAGS="${runtime_flags}" WOOTZ_LLM_FLAGS="${llm_flags}")
if(NOT PROJECT_BINARY_DIR STREQUAL PROJECT_SOURCE_DIR)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/include SYMBOLIC)
endif()

add_executable(wootz)
wootz_sources(wootz common ${CMAKE_CURRENT_SOURCE_DIR}/main.cpp ALONE main.cpp)
target_compile_definitions(wootz PRIVATE WOOTZ_VERSION="${PROJECT_VERSION}")
target_link_libraries(wootz PRIVATE wootz_cli)
