# Makes libwootz_NAME, shared and static, as wootz::NAME and wootz::NAME_static.
#
#   OBJECTS  the target that defines its C functions
#   SYMBOLS  the pattern of their names, as in exports.map of the current folder
#   LAYERS   those whose objects it reuses, from the highest down. It does not take their link to libfmt.
#   SYSTEM   further libraries that it needs
function(wootz_c_library name)
  cmake_parse_arguments(PARSE_ARGV 1 its "" "OBJECTS;SYMBOLS" "LAYERS;SYSTEM")
  set(shared wootz_${name}_shared)
  set(static wootz_${name}_static)
  set(objects $<TARGET_OBJECTS:${its_OBJECTS}> $<TARGET_OBJECTS:wootz_embedded_fmt>)
  list(TRANSFORM its_LAYERS REPLACE "(.+)" "$<TARGET_FILE:\\1>" OUTPUT_VARIABLE archives)
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  set(sections ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/sections.ld)
  set(shorten ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/shorten_symbols.cmake)
  find_package(Threads REQUIRED)

  add_library(${shared} SHARED ${objects})
  add_dependencies(${shared} ${its_LAYERS})
  target_link_libraries(${shared} PRIVATE ${archives} ${its_SYSTEM} Threads::Threads ${CMAKE_DL_LIBS})
  # It is never unloaded, because its worker threads outlive calls.
  target_link_options(${shared} PRIVATE
    LINKER:--version-script=${exports} LINKER:--as-needed LINKER:-z,nodelete)
  set_target_properties(${shared} PROPERTIES
    EXPORT_NAME ${name} VERSION 1.${PROJECT_VERSION_MINOR}.${PROJECT_VERSION_PATCH} SOVERSION 1 LINK_DEPENDS ${exports})

  # One object in which every other symbol is local, so that none meets those of the program's own fmt or Wootz.
  # sections.ld says what is kept, but a relocatable link also insists on one named root.
  if(CMAKE_CXX_COMPILER_TARGET)
    set(target_flag --target=${CMAKE_CXX_COMPILER_TARGET})
  endif()
  add_custom_command(
    OUTPUT wootz_${name}.o
    COMMAND ${CMAKE_CXX_COMPILER} ${target_flag} -r -nostdlib -Wl,--force-group-allocation -T ${sections}
            -Wl,--gc-sections,--undefined=wootz_error_message -o merged.o ${objects} ${archives}
    COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=${its_SYMBOLS} merged.o wootz_${name}.o
    COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DOBJCOPY=${CMAKE_OBJCOPY} -DOBJECT=wootz_${name}.o -P ${shorten}
    DEPENDS ${its_OBJECTS} wootz_embedded_fmt ${its_LAYERS} ${objects} ${sections} ${shorten}
    COMMAND_EXPAND_LISTS VERBATIM)
  add_library(${static} STATIC ${CMAKE_CURRENT_BINARY_DIR}/wootz_${name}.o)
  # By name and not by path, so that the flags also find the copies that a wheel carries.
  list(TRANSFORM its_SYSTEM REPLACE "^.*/lib([^./]+)[^/]*$" "\\1" OUTPUT_VARIABLE names)
  list(TRANSFORM its_SYSTEM REPLACE "/[^/]+$" "" OUTPUT_VARIABLE folders)
  target_link_libraries(${static} INTERFACE ${names} stdc++ m pthread ${CMAKE_DL_LIBS})
  target_link_directories(${static} INTERFACE ${folders})
  set_target_properties(${static} PROPERTIES EXPORT_NAME ${name}_static LINKER_LANGUAGE C)

  foreach(library ${shared} ${static})
    target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
    set_target_properties(${library} PROPERTIES
      OUTPUT_NAME wootz_${name}
      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
      ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  endforeach()
  add_library(wootz::${name} ALIAS ${shared})
  add_library(wootz::${name}_static ALIAS ${static})
endfunction()

# Sets a variable to the flags that link the static libraries of these names, for pkg-config and `wootz config`.
function(wootz_static_flags variable)
  list(TRANSFORM ARGN REPLACE "(.+)" ":libwootz_\\1.a" OUTPUT_VARIABLE libraries)
  foreach(name IN LISTS ARGN)
    get_target_property(needed wootz_${name}_static INTERFACE_LINK_LIBRARIES)
    list(APPEND libraries ${needed})
  endforeach()
  list(REMOVE_DUPLICATES libraries)
  list(JOIN libraries " -l" flags)
  set(${variable} -l${flags} PARENT_SCOPE)
endfunction()
