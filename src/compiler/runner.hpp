#pragma once

#include "compiler/compile.hpp"
#include "compiler/dump_folder.hpp"

namespace wootz::compiler {

// Takes a module through the phases of a compile: times each, verifies what a pass makes, and keeps what the
// options ask for.
class Runner {
 public:
  // Verifies the module, and keeps it as the input. Both arguments must outlive the runner.
  Runner(ir::Module& module, const Options& options);

  void run_passes(const std::vector<Pass>& passes);
  // Holds the module to every guarantee.
  void verify_lowered();
  void run_phase(std::string_view name, const std::function<void()>& work);
  // Null if nothing is kept.
  DumpFolder* dumps() { return dumps_ ? &*dumps_ : nullptr; }
  Log finish() &&;

 private:
  void run_pass(const Pass& pass);
  // Whatever the level. Gives the file's path.
  std::string keep_after_failure(std::string_view name, std::string_view failure);
  [[noreturn]] void fail_in(const Pass& pass, std::string_view reason);

  ir::Module& module_;
  const Options& options_;
  std::optional<DumpFolder> dumps_;
  Log log_;
};

}  // namespace wootz::compiler
