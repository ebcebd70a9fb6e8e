# Finds what the build needs from the system, and names everything that is missing in one error.

set(missing_packages "")

# The second argument of each is the package on Debian and Ubuntu.
macro(wootz_need_package name package)
  find_package(${name} QUIET)
  if(NOT ${name}_FOUND)
    list(APPEND missing_packages ${package})
  endif()
endmacro()

# Takes the variable to set, then find_path, find_library or find_program, and what it is to find.
macro(wootz_need_file variable package find name)
  cmake_language(CALL ${find} ${variable} ${name} CMAKE_FIND_ROOT_PATH_BOTH)
  if(NOT ${variable})
    list(APPEND missing_packages ${package})
  endif()
endmacro()

# The runtime takes only headers from these, so when cross-building those of the build machine serve.
wootz_need_file(FLATC flatbuffers-compiler find_program flatc)
wootz_need_file(FLATBUFFERS_INCLUDE_DIR libflatbuffers-dev find_path flatbuffers/flatbuffers.h)
wootz_need_file(XXHASH_INCLUDE_DIR libxxhash-dev find_path xxhash.h)

if(WOOTZ_COMPILER)
  wootz_need_package(CLI11 libcli11-dev)
  wootz_need_package(fmt libfmt-dev)
  wootz_need_package(nlohmann_json nlohmann-json3-dev)
  wootz_need_package(simdjson libsimdjson-dev)
  wootz_need_file(BOOST_INCLUDE_DIR libboost-dev find_path boost/beast/http/parser.hpp)
  wootz_need_file(PROTOZERO_INCLUDE_DIR libprotozero-dev find_path protozero/pbf_reader.hpp)
  # libzip's own CMake package insists on its command-line tools, which distributions ship separately.
  wootz_need_file(ZIP_INCLUDE_DIR libzip-dev find_path zip.h)
  wootz_need_file(ZIP_LIBRARY libzip-dev find_library zip)
  wootz_need_file(DEFLATE_INCLUDE_DIR libdeflate-dev find_path libdeflate.h)
  wootz_need_file(DEFLATE_LIBRARY libdeflate-dev find_library deflate)
  wootz_need_file(EDIT_INCLUDE_DIR libedit-dev find_path histedit.h)
  wootz_need_file(EDIT_LIBRARY libedit-dev find_library edit)
  # Only the headers of these two: the libraries are loaded for the first download.
  wootz_need_file(CURL_INCLUDE_DIR libcurl4-openssl-dev find_path curl/curl.h)
  wootz_need_file(EVP_INCLUDE_DIR libssl-dev find_path openssl/evp.h)
else()
  wootz_need_file(FMT_INCLUDE_DIR libfmt-dev find_path fmt/format.h)
  add_library(fmt::fmt INTERFACE IMPORTED)
  add_library(fmt::fmt-header-only INTERFACE IMPORTED)
  target_include_directories(fmt::fmt INTERFACE ${FMT_INCLUDE_DIR})
  target_link_libraries(fmt::fmt-header-only INTERFACE fmt::fmt)
  target_compile_definitions(fmt::fmt-header-only INTERFACE FMT_HEADER_ONLY=1)
endif()

if(WOOTZ_LLM)
  wootz_need_file(NLOHMANN_JSON_INCLUDE_DIR nlohmann-json3-dev find_path nlohmann/json.hpp)
  wootz_need_file(PCRE2_INCLUDE_DIR libpcre2-dev find_path pcre2.h)
  wootz_need_file(PCRE2_LIBRARY libpcre2-dev find_library pcre2-8)
  wootz_need_file(UTF8PROC_INCLUDE_DIR libutf8proc-dev find_path utf8proc.h)
  wootz_need_file(UTF8PROC_LIBRARY libutf8proc-dev find_library utf8proc)
endif()

if(WOOTZ_PYTHON)
  if(NOT Python_EXECUTABLE AND EXISTS ${PROJECT_SOURCE_DIR}/.venv/bin/python)
    set(Python_EXECUTABLE ${PROJECT_SOURCE_DIR}/.venv/bin/python)
  endif()
  find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
  if(NOT Python_FOUND)
    list(APPEND missing_packages python3-dev)
  endif()
endif()

if(WOOTZ_TESTS)
  wootz_need_package(GTest "libgmock-dev libgtest-dev")
endif()

if(missing_packages)
  list(REMOVE_DUPLICATES missing_packages)
  list(JOIN missing_packages " " missing_packages)
  message(FATAL_ERROR
    "Wootz needs system packages that are missing. On Debian or Ubuntu, run:\n"
    "  sudo apt install ${missing_packages}\n"
    "Elsewhere, install their equivalents, and set CMAKE_PREFIX_PATH if they are in an unusual place.")
endif()

include_directories(SYSTEM ${FLATBUFFERS_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
