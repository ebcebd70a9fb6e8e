# libwootz_runtime, shared and static. Both reuse the objects of the layers below, but not their link to libfmt.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(wootz_capi OBJECT ${sources})
target_link_libraries(wootz_capi PUBLIC wootz_runtime)
set_source_files_properties(library.cpp PROPERTIES COMPILE_DEFINITIONS WOOTZ_VERSION="${PROJECT_VERSION}")

add_library(wootz_embedded_fmt OBJECT embedded/fmt.cpp)
target_link_libraries(wootz_embedded_fmt PRIVATE fmt::fmt-header-only)
target_compile_options(wootz_embedded_fmt PRIVATE -O1 -fno-inline)

set(objects $<TARGET_OBJECTS:wootz_capi> $<TARGET_OBJECTS:wootz_embedded_fmt>)
set(archives $<TARGET_FILE:wootz_runtime> $<TARGET_FILE:wootz_base>)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set(sections ${CMAKE_CURRENT_SOURCE_DIR}/sections.ld)
find_package(Threads REQUIRED)

add_library(wootz_runtime_shared SHARED ${objects})
add_dependencies(wootz_runtime_shared wootz_runtime wootz_base)
target_link_libraries(wootz_runtime_shared PRIVATE ${archives} Threads::Threads ${CMAKE_DL_LIBS})
# It is never unloaded, because its worker threads outlive calls.
target_link_options(wootz_runtime_shared PRIVATE
  LINKER:--version-script=${exports} LINKER:--gc-sections LINKER:--as-needed LINKER:-z,nodelete)
set_target_properties(wootz_runtime_shared PROPERTIES
  EXPORT_NAME runtime VERSION 1.${PROJECT_VERSION_MINOR}.${PROJECT_VERSION_PATCH} SOVERSION 1 LINK_DEPENDS ${exports})

# One object in which every other symbol is local, so that none meets those of the program's own fmt or Wootz.
if(CMAKE_CXX_COMPILER_TARGET)
  set(target_flag --target=${CMAKE_CXX_COMPILER_TARGET})
endif()
add_custom_command(
  OUTPUT wootz_runtime.o
  COMMAND ${CMAKE_CXX_COMPILER} ${target_flag} -r -nostdlib -Wl,--force-group-allocation -T ${sections}
          -o merged.o ${objects} ${archives}
  COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=wootz_* merged.o wootz_runtime.o
  DEPENDS wootz_capi wootz_embedded_fmt wootz_runtime wootz_base ${objects} ${sections}
  COMMAND_EXPAND_LISTS VERBATIM)
add_library(wootz_runtime_static STATIC ${CMAKE_CURRENT_BINARY_DIR}/wootz_runtime.o)
target_link_libraries(wootz_runtime_static INTERFACE stdc++ m pthread ${CMAKE_DL_LIBS})
set_target_properties(wootz_runtime_static PROPERTIES EXPORT_NAME runtime_static LINKER_LANGUAGE C)

foreach(library wootz_runtime_shared wootz_runtime_static)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  set_target_properties(${library} PROPERTIES
    OUTPUT_NAME wootz_runtime
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
    ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endforeach()
add_library(wootz::runtime ALIAS wootz_runtime_shared)
add_library(wootz::runtime_static ALIAS wootz_runtime_static)
