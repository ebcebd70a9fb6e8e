#pragma once

#include "inspect/check/compare.hpp"
#include "wootz/device.hpp"
#include "wootz/precision_report.hpp"

// Finds the operation that makes a model's results wrong, and what is to blame for it.

namespace wootz::inspect {

// One call of an entry point, with state at its initial value.
struct EntryCall {
  size_t entry = 0;
  std::vector<Array> inputs;
};

struct Finding {
  enum class Kind : uint8_t {
    import,      // The graph does not mean what the recording shows.
    pass,        // A pass changed its meaning.
    kernel,      // The last IR is right, but its generated code is not.
    non_finite,  // The model itself gives a NaN or an infinity.
  };
  Kind kind = Kind::pass;
  Divergence divergence;  // For non_finite, `what` says how it began.
  std::string pass;
  std::string kernel;
  Device device = Device::cpu;  // Of the kernel.
  bool is_narrowed = false;     // Its node is one of the graph that the precision has narrowed.
};

struct Verdict {
  std::optional<Finding> finding;
  std::optional<Finding> harmless;  // A NaN or an infinity that reaches no result.
  size_t values = 0;                // The source values of the entry point.
  size_t compared = 0;              // Those in which the compiled model agreed with the interpreter.
  // Those in which the interpreter agreed with the recording, if there is one.
  std::optional<size_t> compared_with_recording;
  // Without a finding: the largest error of an output, with all the rounding that has added up. It is against
  // the recording, or else against the interpreter running on its own.
  double output_error = 0;
  // With a precision and without a finding: what its rounding costs, with the layers ranked.
  std::optional<PrecisionReport> precision;
  std::string rerun;  // Once a reproducer has been written, the command that checks it.
};

struct Fetched {
  Array array;
  // "stored" if the compiled model had it in memory. Otherwise the interpreter has worked it out: from the
  // last IR if it is "in-kernel", and from the first if it is "fused", "folded" or "unused".
  std::string_view how;
};

// A part of a model that has the same fault.
struct Reproducer {
  ir::Module module;
  std::vector<Array> inputs;
  std::optional<double> tolerance;  // With which the fault shows.
};

// A module, and what the compiler makes of it. One thread at a time.
//
// The rounding of a precision is no fault. So the IR just before narrowing is compared with the module, and
// all that comes later is compared with the narrowed IR.
class Checker {
 public:
  // Without a tolerance, each dtype has its default. Throws Error if the module does not compile.
  // For a GPU, the options must name its chip.
  Checker(ir::Module module, compiler::Options options, std::optional<double> tolerance,
          const runtime::DeviceRequest& device = {});

  const ir::Module& module() const { return module_; }
  const std::shared_ptr<const runtime::Model>& model() const { return model_; }
  const runtime::Program& program() const { return model_->program(); }
  const runtime::DeviceRequest& device() const { return device_; }
  const std::vector<std::string>& skipped_passes() const { return options_.skipped_passes; }

  // The recording is of the same call in the framework that the model came from.
  // Throws Error if the model, as it was imported, refuses the inputs.
  Verdict check(const EntryCall& call, const Recording* recording = nullptr) const;

  // Runs the call again for one of Graph::values.
  Fetched fetch(const EntryCall& call, size_t value) const;

  // Tries ever larger slices before the finding, and falls back on the whole entry point. The finding cannot
  // be of the import, which only the recording shows.
  Reproducer minimize(const EntryCall& call, const Finding& finding) const;

 private:
  // The IR on either side of the pass that applies the precision, and what it chose.
  struct Narrowing {
    ir::Module wide;
    ir::Module narrow;
    std::vector<LayerPrecision> layers;
  };
  // What later stages are compared with.
  struct Reference {
    const ir::Module& module;
    std::optional<double> tolerance;
    bool is_narrowed = false;
  };

  Reference imported() const { return {module_, tolerance_}; }
  Reference reference_for_code() const;
  void announce(std::string_view activity) const;
  // For the compiles that the checker makes on its own account. None of them narrows.
  compiler::Options quiet_options() const;
  // Of the devices that take part in a call.
  WatchedGraphs lowered_graphs(size_t entry) const;
  Subject execution(const EntryCall& call) const;
  Finding blame(const EntryCall& call, Divergence divergence) const;
  std::optional<Finding> find_wrong_pass(const EntryCall& call, Device device,
                                         const Reference& reference) const;
  std::optional<Finding> find_wrong_pass_before_narrowing(const EntryCall& call) const;
  // Gives the verdict its report, or a finding if narrowing has made a result infinite.
  void weigh_precision(Verdict& verdict, const EntryCall& call, const std::vector<Array>& narrow,
                       const std::vector<Array>& wide) const;
  std::optional<PlacedStep> find_wrong_step(const EntryCall& call) const;

  ir::Module module_;
  compiler::Options options_;
  std::optional<double> tolerance_;
  runtime::DeviceRequest device_;
  std::optional<Narrowing> narrowing_;
  compiler::Lowering lowering_;
  std::shared_ptr<const runtime::Model> model_;
};

// Both end with a newline and are safe to show on a terminal.
std::string describe(const ir::Provenance& provenance, const Verdict& verdict, bool with_stack);
std::string describe_as_json(const ir::Provenance& provenance, const Verdict& verdict);

}  // namespace wootz::inspect
