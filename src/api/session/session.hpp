#pragma once

#include <atomic>
#include <map>

#include "api/open/model_file.hpp"
#include "base/fork_safe_mutex.hpp"
#include "runtime/context.hpp"

namespace wootz::api {

// Which values of its state a saved model starts from.
enum class SavedState : uint8_t {
  unchosen,  // The initial ones. After write_state() this is an error, since they may not be what is meant.
  initial,
  current,
};

// A compiled or loaded model that any number of threads may call and save. Calls run side by side, each in a
// context of its own, unless the model has state: then they share one context and take turns.
// A fork waits for such a call to end, so the child gets whole state.
class Session {
 public:
  // Takes the shape of each output, as from runtime::Context::output_shapes(), and returns memory for them.
  using Allocate = std::function<std::vector<void*>(std::span<const std::vector<int64_t>> shapes)>;

  // With no target named, this builds code only for this CPU and the device's GPU. Then save() adds the rest
  // of the CPU's family, and the portable chips if there is a GPU.
  Session(const std::vector<EntryFile>& entries, const compiler::Options& options, DeviceChoice device = {},
          const SampleReaders& readers = {});
  // For a GPU, the program must have been compiled with options from device.add_gpu_target().
  explicit Session(runtime::Program program, DeviceChoice device = {})
      : device_(std::move(device)), compiled_{std::move(program)} {}
  explicit Session(runtime::Package package, DeviceChoice device = {})
      : device_(std::move(device)), compiled_{std::move(package.program)}, package_(package.bytes) {}
  // Loads a package, or compiles any other model file for this machine. The error of a precision is not
  // measured.
  static Session open(const ModelFile& file, const LoadOptions& options, const compiler::Options& compiling,
                      const ReadSamples& calibration, const OnnxOptions& onnx = {});

  const runtime::Program& program() const { return compiled_.program; }
  const std::string& dump_folder() const { return compiled_.log.dump_folder; }
  // Of its compile, so a loaded package has an empty one.
  const PrecisionReport& precision_report() const { return report_; }
  size_t find_entry(const std::optional<std::string>& name) const;

  // Loads the code on first use, so a model for another CPU can still be described and saved.
  const LoadedModel& loaded();
  std::shared_ptr<const runtime::Model> model() { return loaded().model; }
  // Why `auto` has fallen back to the CPU, or empty.
  const std::string& notice() { return loaded().notice; }

  // Whether the inputs have dtypes and sizes that the entry point was compiled for.
  bool takes(size_t entry, std::span<const TensorView> inputs) const;
  std::vector<Array> run(size_t entry, std::span<const TensorView> inputs);
  // The same into the caller's own outputs, which are as runtime::Context::execute() wants them.
  void run(size_t entry, std::span<const TensorView> inputs, const Allocate& allocate,
           const runtime::Caller& caller);

  // A copy of each of Program::states, even if it is torn.
  std::vector<Array> read_state();
  // Replaces those that are named: all of them, or after an Error none.
  void write_state(const std::map<std::string, TensorView>& values);
  void reset_state();
  // Counts as write_state(), if the model draws random numbers.
  void seed(uint64_t seed);

  // All that another session of the same program needs, to go on from where this one is.
  struct Snapshot {
    std::vector<Array> values;  // Empty if nothing has run or been written since the start or a reset.
    bool was_written = false;   // By write_state(), in that time.
  };
  // Throws Error if the state is torn.
  Snapshot snapshot();
  void restore(const Snapshot& snapshot);

  // Verifies a loaded package again, since new checksums would hide damage to a mapped one.
  void save(const std::string& path, const Progress& progress, bool strip = false,
            SavedState state = SavedState::unchosen);

 private:
  class BorrowedContext;

  std::unique_lock<ForkSafeMutex> lock_state();
  std::vector<Array> copy_state(const BorrowedContext& context) const;

  DeviceChoice device_;
  compiler::Compiled compiled_;
  PrecisionReport report_;
  std::optional<Bytes> package_;  // If it was loaded from one.
  bool saves_whole_family_ = false;
  bool saves_portable_chips_ = false;

  ForkSafeMutex state_mutex_;  // Held through each call of a model with state.
  bool has_initial_state_ = true;
  std::atomic<bool> was_written_ = false;
  ForkSafeMutex mutex_;  // Guards the members below.
  LoadedModel loaded_;   // Never changes once it has a model.
  std::vector<std::unique_ptr<runtime::Context>> idle_contexts_;
};

}  // namespace wootz::api
