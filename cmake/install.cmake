# What `cmake --install` lays out. Nothing in it holds the prefix, so it can be moved.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(libraries wootz_runtime_shared wootz_runtime_static)
set(headers ${PROJECT_SOURCE_DIR}/include/wootz)
if(WOOTZ_COMPILER)
  list(APPEND libraries wootz_cpp)
  install(TARGETS wootz)
  install(DIRECTORY ${headers} TYPE INCLUDE)
else()
  install(FILES ${headers}/error.hpp ${headers}/export.h ${headers}/runtime.hpp ${headers}/wootz.h
          DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/wootz)
endif()
if(WOOTZ_LLM)
  list(APPEND libraries wootz_llm_shared wootz_llm_static)
  install(FILES ${headers}/llm.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/wootz)
endif()
install(TARGETS ${libraries} EXPORT wootz INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES LICENSE TYPE DOC)
include(${CMAKE_CURRENT_LIST_DIR}/notices.cmake)

# The libraries' users need no other package, so the list of targets is the whole configuration.
set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/wootz)
install(EXPORT wootz NAMESPACE wootz:: FILE wootzConfig.cmake DESTINATION ${config_folder})
write_basic_package_version_file(wootzConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/wootzConfigVersion.cmake DESTINATION ${config_folder})

function(wootz_install_pkg_config name description link_flags)
  file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/library.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

wootz_install_pkg_config(wootz-runtime "Runs Wootz packages" -lwootz_runtime)
wootz_install_pkg_config(wootz-runtime-static "Runs Wootz packages, linked statically"
                         "-l:libwootz_runtime.a -lstdc++ -lm -lpthread -ldl")
if(WOOTZ_LLM)
  wootz_install_pkg_config(wootz-llm "Runs language models that Wootz has packaged" -lwootz_llm)
  wootz_install_pkg_config(wootz-llm-static "Runs language models that Wootz has packaged, linked statically"
                           "-l:libwootz_llm.a -lpcre2-8 -lutf8proc -lstdc++ -lm -lpthread -ldl")
endif()
if(WOOTZ_COMPILER)
  wootz_install_pkg_config(wootz "Tensors, tracing and compiling in C++20" -lwootz)
endif()
