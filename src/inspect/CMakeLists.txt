wootz_library(inspect PUBLIC wootz_compiler wootz_language PRIVATE wootz_npy nlohmann_json::nlohmann_json)

# The library carries the text of the report's page. Each script uses only those before it.
wootz_embed_page(wootz_inspect report_page.inc ${CMAKE_CURRENT_SOURCE_DIR}/report/page
  text.js model.js diff.js list.js pane.js panes.js memory.js main.js)
