# Most of the time to compile a file goes on templates that its neighbours instantiate too, so the files of a folder
# are compiled together, in batches. Hence no two of them may define the same name, even in an unnamed namespace.
# CMake's own unity builds name the tree's path, so ccache could not share their objects between copies of it.

set(WOOTZ_BATCH_SIZE 12 CACHE STRING "The most source files that are compiled together")

# Gives sources to a target, with one of the precompiled headers.
#
#   ALONE  those that are in no batch, since they have macros or options of their own, or are to be linked alone
function(wootz_sources target precompiled)
  cmake_parse_arguments(PARSE_ARGV 2 its "" "" ALONE)
  set(units "")
  set(folders "")
  foreach(source IN LISTS its_UNPARSED_ARGUMENTS)
    file(RELATIVE_PATH local ${CMAKE_CURRENT_SOURCE_DIR} ${source})
    if(local IN_LIST its_ALONE)
      list(APPEND units ${source})
      continue()
    endif()
    file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${source})
    cmake_path(GET path PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER ${folder} folder)
    list(APPEND folders ${folder})
    list(APPEND in_${folder} "#include \"${path}\"\n")
  endforeach()

  list(REMOVE_DUPLICATES folders)
  foreach(folder IN LISTS folders)
    list(LENGTH in_${folder} count)
    math(EXPR batches "(${count} + ${WOOTZ_BATCH_SIZE} - 1) / ${WOOTZ_BATCH_SIZE}")
    math(EXPR size "(${count} + ${batches} - 1) / ${batches}")
    math(EXPR last "${count} - 1")
    foreach(first RANGE 0 ${last} ${size})
      list(SUBLIST in_${folder} ${first} ${size} lines)
      list(JOIN lines "" text)
      set(unit ${CMAKE_CURRENT_BINARY_DIR}/batches/${folder}_${first}.cpp)
      file(CONFIGURE OUTPUT ${unit} CONTENT "${text}")
      list(APPEND units ${unit})
    endforeach()
  endforeach()
  target_sources(${target} PRIVATE ${units})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  wootz_use_precompiled(${precompiled} ${target})
endfunction()

# Lets a target include NAME, a string literal of the page.html in a folder, with its page.css and these scripts inside.
function(wootz_embed_page target name folder)
  set(scripts ${ARGN})
  list(TRANSFORM scripts PREPEND ${folder}/)
  set(embedded ${CMAKE_CURRENT_BINARY_DIR}/${name})
  set(embedder ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/embed_page.cmake)
  add_custom_command(
    OUTPUT ${embedded}
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${folder} "-DSCRIPTS=${scripts}" -DOUTPUT=${embedded} -P ${embedder}
    DEPENDS ${folder}/page.html ${folder}/page.css ${scripts} ${embedder}
    VERBATIM)
  target_sources(${target} PRIVATE ${embedded})
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()
