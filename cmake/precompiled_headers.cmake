# Precompiled headers, with Clang. Those of target_precompile_headers name their build folder, so ccache could not
# share objects between build/ and the wheel's build.

# Makes NAME.pch from a file in precompiled/, with the options that its users have.
function(wootz_precompile name file)
  cmake_parse_arguments(PARSE_ARGV 2 its "" "" "OPTIONS;LIBRARIES")
  set(header ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/precompiled/${file})
  set_source_files_properties(${header} PROPERTIES LANGUAGE CXX)
  add_library(${name}_header OBJECT EXCLUDE_FROM_ALL ${header})
  target_link_libraries(${name}_header PRIVATE ${its_LIBRARIES})
  target_compile_options(${name}_header PRIVATE
    ${its_OPTIONS} -xc++-header -fpch-instantiate-templates "SHELL:-Xclang -fno-pch-timestamp")
  # It holds the path of its header, so another copy of the tree must not find it in the cache.
  set_target_properties(${name}_header PROPERTIES CXX_COMPILER_LAUNCHER "")
  add_custom_command(
    OUTPUT ${name}.pch
    COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_OBJECTS:${name}_header> ${name}.pch
    DEPENDS ${name}_header $<TARGET_OBJECTS:${name}_header>)
  add_custom_target(${name}_pch DEPENDS ${name}.pch)
endfunction()

# Gives that header to the sources of a target. A source that is then given options of its own goes without.
function(wootz_use_precompiled name target)
  if(TARGET ${name}_pch)
    set(file ${PROJECT_BINARY_DIR}/${name}.pch)
    get_target_property(sources ${target} SOURCES)
    # A program would otherwise have -fPIE, which the header was not compiled with.
    set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS "-fPIC;-include-pch;${file}" OBJECT_DEPENDS ${file})
    add_dependencies(${target} ${name}_pch)
  endif()
endfunction()

if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  wootz_precompile(common common.hpp LIBRARIES fmt::fmt)
  if(WOOTZ_TESTS)
    wootz_precompile(tests tests.hpp OPTIONS -O0 LIBRARIES fmt::fmt GTest::gmock)
    wootz_precompile(tsan tests.hpp OPTIONS -O0 -fsanitize=thread LIBRARIES fmt::fmt GTest::gmock)
  endif()
endif()
