#pragma once

#include "base/bytes.hpp"
#include "compiler/compile.hpp"

// Model files, told apart by their content. Errors name the file.

namespace wootz::api {

struct ModelFile {
  enum class Format : uint8_t { export_archive, ir_text, package };

  std::string label;  // What errors call it.
  Format format = Format::export_archive;
  Bytes bytes;
  std::string folder;  // Where IR text has its weights.

  // Throws Error when the file is in none of the formats.
  static ModelFile open(const std::string& path);
};

struct EntryFile {
  std::string name;
  ModelFile file;
  // For some buffers, the name of the state that each is. The others go by their own names.
  std::map<std::string, std::string> state_names;
};

inline constexpr const char* default_entry_name = "forward";

// Each export becomes one entry point, and IR text, which must be the only file, brings its own.
// The weights point into the files.
ir::Module import_module(const std::vector<EntryFile>& entries);
// The same for one file, but IR text gets none of the guards that make it safe to run.
ir::Module read_as_written(const ModelFile& file);
runtime::Program read_package(const ModelFile& file);
void verify_package(const ModelFile& file);

// Each name may be a list with commas, as in "x86-64-v3,x86-64-v4". Repeats are dropped.
std::vector<runtime::Target> parse_targets(const std::vector<std::string>& names);

// Compiles and saves, leaving nothing behind on failure. With no target named, the package gets code for
// every CPU of this family, so that it can be shipped.
compiler::Log compile_package(const std::vector<EntryFile>& entries, compiler::Options options,
                              const std::string& path);

}  // namespace wootz::api
