# libwootz: the public C++ API, over a private copy of every layer.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_library(wootz_cpp SHARED compile.cpp llm.cpp)
add_library(wootz::wootz ALIAS wootz_cpp)
set_target_properties(wootz_cpp PROPERTIES
  OUTPUT_NAME wootz
  EXPORT_NAME wootz
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  VERSION ${PROJECT_VERSION}
  # Inline code in the headers knows the classes' layouts, which a minor release may change.
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LINK_DEPENDS ${exports})
target_compile_features(wootz_cpp INTERFACE cxx_std_20)
target_include_directories(wootz_cpp INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(wootz_cpp PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,wootz_trace> wootz_open)
# It is never unloaded, since its worker threads last as long as the process.
target_link_options(wootz_cpp PRIVATE LINKER:--version-script=${exports},--no-undefined,-z,nodelete)
