#pragma once

#include "compiler/ir/graph.hpp"
#include "compiler/ir/text/weight_store.hpp"
#include "compiler/toolchain/toolchain.hpp"

namespace wootz::compiler {

// A new folder for what one compile keeps. Folders, and the files in each, sort in the order they were made.
class DumpFolder {
 public:
  // Creates `parent` if need be, and in it a folder that no other compile has.
  explicit DumpFolder(const std::string& parent);

  const std::string& path() const { return path_; }
  // Gives the file's path.
  std::string add_ir(std::string_view name, const ir::Module& module);
  void add_text(std::string_view name, std::string_view text);
  // A folder with the generated source, the headers, and a script of the commands that build them.
  void add_kernels(const toolchain::Recipe& recipe);
  // A folder with the CUDA source, the headers, and what NVRTC is told for each chip.
  void add_cuda_kernels(const std::vector<std::string>& units, const std::vector<int>& chips);

 private:
  std::string next_path(std::string_view name);

  std::string path_;
  ir::WeightStore weights_;
  int count_ = 0;
};

// Quoted, if it has to be, for a POSIX shell.
std::string shell_word(std::string_view text);

}  // namespace wootz::compiler
