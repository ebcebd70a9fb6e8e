#pragma once

#include <atomic>
#include <map>

#include "api/model_file.hpp"
#include "base/fork_safe_mutex.hpp"
#include "runtime/context.hpp"

namespace wootz::api {

using Progress = std::function<void(std::string_view activity)>;

// With no name: the only entry point, or else "forward". Throws Error, listing them, if there is none such.
size_t find_entry(const ir::Module& module, const std::optional<std::string>& name);

// A compiled or loaded model that any number of threads may call and save. Calls run side by side, each in a
// context of its own, unless the model has state: then they share one context and take turns.
// A fork waits for such a call to end, so the child gets whole state.
class Session {
 public:
  // With no target named, this builds code for this CPU only, and save() adds the rest of its family.
  Session(const std::vector<EntryFile>& entries, const compiler::Options& options);
  explicit Session(runtime::Program program) : compiled_{std::move(program)} {}
  explicit Session(const ModelFile& package) : compiled_{read_package(package)}, package_(package) {}
  // Loads a package, or compiles any other model file for this CPU.
  static Session open(const std::string& path, const Progress& progress);

  const runtime::Program& program() const { return compiled_.program; }
  const std::string& dump_folder() const { return compiled_.log.dump_folder; }
  size_t find_entry(const std::optional<std::string>& name) const;

  // Loads the code on first use, so a model for another CPU can still be described and saved.
  std::shared_ptr<const runtime::Model> model();
  std::vector<Array> run(size_t entry, std::span<const runtime::TensorView> inputs);

  // A copy of each of Program::states.
  std::vector<Array> read_state();
  // Replaces those that are named: all of them, or after an Error none.
  void write_state(const std::map<std::string, runtime::TensorView>& values);
  void reset_state();
  // Whether nothing has run or been written since the start or a reset.
  bool has_initial_state() const { return has_initial_state_; }

  // Saves the state as it was compiled, not as calls have left it. Verifies a loaded package first, since
  // new checksums would hide its damage.
  void save(const std::string& path, const Progress& progress, bool strip = false) const;

 private:
  class Loan;

  compiler::Compiled compiled_;
  std::optional<ModelFile> package_;  // If it was loaded from one.
  bool saves_whole_family_ = false;

  ForkSafeMutex state_mutex_;  // Held through each call of a model with state.
  std::atomic<bool> has_initial_state_ = true;
  ForkSafeMutex mutex_;  // Guards the members below.
  std::shared_ptr<const runtime::Model> model_;
  std::vector<std::unique_ptr<runtime::Context>> idle_contexts_;
};

}  // namespace wootz::api
