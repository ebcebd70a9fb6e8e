#pragma once

#include "compiler/compile.hpp"
#include "compiler/dump_folder.hpp"
#include "compiler/passes/precision_request.hpp"

namespace wootz::compiler {

// Takes a module through the phases of a compile: times each, verifies what a pass makes, and keeps what the
// options ask for.
class Runner {
 public:
  // Verifies the module, and keeps it as the input. Both arguments must outlive the runner.
  Runner(ir::Module& module, const Options& options);

  void run_passes(std::span<const Pass> passes);
  // Carries on with the GPU's copy of the module, which must outlive the runner. The passes are then told
  // what the first has become.
  void turn_to_gpu(ir::Module& module);
  // Holds each module to every guarantee.
  void verify_lowered();
  void run_phase(std::string_view name, const std::function<void()>& work);
  // Null if nothing is kept.
  DumpFolder* dumps() { return dumps_ ? &*dumps_ : nullptr; }
  Log finish() &&;

 private:
  // The options' table that has a pass. Of a shared one, that which the module is on.
  PassTable table_with(std::string_view pass) const;
  void run_pass(const Pass& pass);
  // Whatever the level. Gives the file's path.
  std::string keep_after_failure(std::string_view name, std::string_view failure);
  [[noreturn]] void fail_in(const Pass& pass, std::string_view reason);

  ir::Module* module_;
  ir::Module* on_cpu_ = nullptr;  // After turn_to_gpu().
  const Options& options_;
  bool has_loops_;  // No pass makes one.
  std::optional<precision::Request> precision_;
  passes::PendingWeights* pending_weights_ = nullptr;
  std::optional<DumpFolder> dumps_;
  Log log_;
};

}  // namespace wootz::compiler
