# The licence notices of third-party code that is compiled into Wootz, taken from the packages that it came from.

# Installs a notice as NAME.txt, both with the libraries and in a wheel.
function(wootz_install_notice name file)
  if(NOT EXISTS "${file}")
    message(WARNING "Found no licence notice for ${name}. Add it before you distribute this build.")
    return()
  endif()
  file(REAL_PATH ${file} file)
  if(NOT "WHEEL_ONLY" IN_LIST ARGN)
    install(FILES ${file} DESTINATION ${CMAKE_INSTALL_DOCDIR}/licenses RENAME ${name}.txt)
  endif()
  install(FILES ${file} DESTINATION wootz/licenses RENAME ${name}.txt COMPONENT python EXCLUDE_FROM_ALL)
endfunction()

# `package` is the one on Debian and Ubuntu. Other systems have a folder of licences.
function(wootz_install_system_notice name package)
  set(patterns "")
  foreach(prefix IN LISTS CMAKE_PREFIX_PATH CMAKE_SYSTEM_PREFIX_PATH)
    list(APPEND patterns ${prefix}/share/doc/${package}/copyright ${prefix}/share/licenses/${name}*/LICENSE*)
  endforeach()
  foreach(pattern IN LISTS patterns)
    file(GLOB found ${pattern})
    if(found)
      break()
    endif()
  endforeach()
  list(POP_FRONT found file)
  wootz_install_notice(${name} "${file}")
endfunction()

function(wootz_install_python_notice name)
  set(script [[
import importlib.metadata, sys
files = [x for x in importlib.metadata.files(sys.argv[1]) if x.parts[0].endswith(".dist-info")]
print(min((x for x in files if x.name.startswith("LICENSE")), key=lambda x: len(x.parts)).locate())
]])
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c "${script}" ${name} OUTPUT_VARIABLE file OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  wootz_install_notice(${name} "${file}" WHEEL_ONLY)
endfunction()

# nanobind brings this library along, with its notice only at the top of each header.
function(wootz_install_robin_map_notice)
  set(header ${nanobind_DIR}/../ext/robin_map/include/tsl/robin_map.h)
  set(file "")
  if(EXISTS ${header})
    file(READ ${header} text)
    string(FIND "${text}" "*/" end)
    string(SUBSTRING "${text}" 0 ${end} text)
    set(file ${PROJECT_BINARY_DIR}/robin-map.txt)
    file(WRITE ${file} "${text}*/\n")
  endif()
  wootz_install_notice(robin-map "${file}" WHEEL_ONLY)
endfunction()

wootz_install_system_notice(flatbuffers libflatbuffers-dev)
wootz_install_system_notice(fmt libfmt-dev)
wootz_install_system_notice(xxhash libxxhash-dev)
if(WOOTZ_COMPILER)
  wootz_install_system_notice(cli11 libcli11-dev)
  wootz_install_system_notice(nlohmann-json nlohmann-json3-dev)
  wootz_install_system_notice(simdjson libsimdjson-dev)
endif()
if(WOOTZ_PYTHON)
  wootz_install_python_notice(nanobind)
  wootz_install_python_notice(numpy)
  wootz_install_robin_map_notice()
endif()
