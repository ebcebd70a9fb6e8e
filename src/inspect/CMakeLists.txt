wootz_library(inspect PUBLIC wootz_compiler wootz_language PRIVATE wootz_npy nlohmann_json::nlohmann_json)

# The library carries the text of the report's page. Each script uses only those before it.
set(folder ${CMAKE_CURRENT_SOURCE_DIR}/report/page)
set(scripts text.js model.js diff.js list.js pane.js panes.js memory.js main.js)
list(TRANSFORM scripts PREPEND ${folder}/)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/report_page.inc)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${folder} "-DSCRIPTS=${scripts}" -DOUTPUT=${embedded}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/report/embed_page.cmake
  DEPENDS ${folder}/page.html ${folder}/page.css ${scripts} report/embed_page.cmake
  COMMENT "Embedding the report's page"
  VERBATIM)
target_sources(wootz_inspect PRIVATE ${embedded})
target_include_directories(wootz_inspect PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
