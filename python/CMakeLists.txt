find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(
  COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# The package is assembled in the build folder, from the module and links to the sources.
set(package ${CMAKE_CURRENT_BINARY_DIR}/wootz)
file(MAKE_DIRECTORY ${package}/_backend ${package}/ray)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/wootz wootz/*.py wootz/*.pyi wootz/py.typed)
foreach(source IN LISTS sources)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/wootz/${source} ${package}/${source} SYMBOLIC)
endforeach()
# wootz.ray starts the command, and looks for it where a wheel has it.
file(CREATE_LINK ${PROJECT_BINARY_DIR}/bin/wootz ${package}/wootz SYMBOLIC)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/_wootz_command.py ${CMAKE_CURRENT_BINARY_DIR}/_wootz_command.py SYMBOLIC)

# PyTorch finds the backend by the metadata of an installed package, so this one gets pyproject.toml's too.
set(pyproject ${PROJECT_SOURCE_DIR}/pyproject.toml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pyproject})
file(READ ${pyproject} project_text)
string(REGEX MATCHALL "\\[project\\.entry-points\\.[^[]*" entry_points "${project_text}")
string(REGEX REPLACE "project\\.entry-points\\.|[\";]" "" entry_points "${entry_points}")
file(WRITE ${package}.dist-info/entry_points.txt "${entry_points}")
file(WRITE ${package}.dist-info/METADATA "Metadata-Version: 2.1\nName: wootz\nVersion: ${PROJECT_VERSION}\n")

file(GLOB bindings CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(wootz_python NB_SUPPRESS_WARNINGS NOMINSIZE)
wootz_sources(wootz_python common ${bindings} ALONE native/numpy.cpp)
add_custom_command(
  OUTPUT operations.inc
  COMMAND Python::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/generate_operations.py --bindings operations.inc
  DEPENDS generate_operations.py ${PROJECT_SOURCE_DIR}/include/wootz/ops.hpp)
target_sources(wootz_python PRIVATE operations.inc)
target_include_directories(wootz_python PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
set_target_properties(wootz_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
target_compile_definitions(wootz_python PRIVATE WOOTZ_VERSION="${PROJECT_VERSION}")
# Otherwise nanobind checks for the GIL at each change of a reference count.
target_compile_definitions(nanobind-static PUBLIC $<$<CONFIG:Release>:NDEBUG>)
target_link_libraries(wootz_python PRIVATE wootz_session wootz_pt2 wootz_trace Python::NumPy)
# The templates that those libraries instantiate need not be exported, and those that go unused are then dropped.
target_link_options(wootz_python PRIVATE LINKER:--exclude-libs,ALL)

# What a wheel holds beside the package's sources.
install(TARGETS wootz wootz_python DESTINATION wootz COMPONENT python EXCLUDE_FROM_ALL)
install(FILES _wootz_command.py DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
