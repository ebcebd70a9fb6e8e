#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "runtime/cpu/target.hpp"

namespace wootz::toolchain {

struct ToolchainOptions {
  std::string compiler;   // Empty: WOOTZ_CXX, or else the best one on PATH.
  std::string cache_dir;  // Empty: WOOTZ_CACHE_DIR, or else the user's cache folder.
  // Called on the calling thread, as translation units finish.
  std::function<void(size_t done, size_t total)> progress;
};

struct Libraries {
  std::vector<Bytes> shared_objects;  // One for each target.
  size_t compiled_units = 0;          // Those that the cache did not have.
};

// Compiles each translation unit for each target, several at a time, and links one shared object for each
// target, with no undefined symbols. Units can include the embedded headers, as
// "compiler/cpu/kernels/vector.hpp". Only symbols marked WOOTZ_KERNEL are exported. Safe to call from several
// threads and processes. Later units start first, so the slowest should come last.
//
// A machine with no compiler gets what the cache last gave for these units, whichever compiler made it.
Libraries build_libraries(const std::vector<std::string>& units, const std::vector<runtime::Target>& targets,
                          const ToolchainOptions& options);

// Changes with any of the embedded headers.
const std::string& headers_fingerprint();

// Files and commands that give the same machine code as build_libraries. They have whole headers and always
// run the linker, so that the sources can be edited.
struct Recipe {
  std::map<std::string, std::string> files;  // By their relative paths.
  std::vector<std::vector<std::string>> commands;
};
Recipe recipe_for(const std::vector<std::string>& units, const std::vector<runtime::Target>& targets,
                  const ToolchainOptions& options);

}  // namespace wootz::toolchain
