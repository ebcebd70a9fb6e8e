#pragma once

#include <functional>

#include "compiler/pass_table.hpp"
#include "runtime/program.hpp"
#include "wootz/keep_intermediate.hpp"
#include "wootz/precision.hpp"

namespace wootz::compiler {

// Takes the names of the levels, "0" to "2", "false", "true", and Python's "False", "True" and "None".
// The error lists them.
KeepIntermediate parse_keep_intermediate(std::string_view text);

// Takes what precision_name() gives. The error lists the names.
Precision parse_precision(std::string_view text);
// "none", "bfloat16", "float16" or "int8".
std::string_view precision_name(Precision precision);

// What became of one product or embedding table under a precision.
struct PrecisionChoice {
  Precision precision = Precision::none;  // None if it stays wide.
  bool fixed_scale = false;               // Calibration gave its activations their scale.
  std::string reason;                     // Why it is wider than was asked, or empty.
};

// Told what is under way, as in "fold-constants" or "compiling kernels (2 of 5)".
using Progress = std::function<void(std::string_view activity)>;

// With the PTX of the last, their code runs on every GPU that Wootz supports.
inline std::vector<int> portable_chips() { return {80, 90}; }

// Each interface fills this in, calls check_options(), and passes it whole.
struct Options {
  std::vector<runtime::Target> targets;  // Empty: this CPU.
  std::vector<int> cuda_chips;           // 90 for sm_90. With any, the model is lowered for a GPU as well.
  std::string cxx;                       // Empty: WOOTZ_CXX, or else the best C++ compiler on PATH.
  Progress progress;
  bool strip = false;  // See strip().

  Precision precision = Precision::none;
  // Modules that are not narrowed, each with its children, by the names that named_modules() gives. In a
  // name, * stands for any text.
  std::vector<std::string> keep_wide;
  // For int8. Each is the inputs of one call, in the graph's order, and is known to suit the graph.
  std::vector<std::vector<Array>> calibration;
  // If set, only the products and tables for which it is true are narrowed.
  std::function<bool(const ir::Graph& graph, ir::NodeId product)> narrows;
  // Told of each product and table, narrowed or not. Like `narrows`, it is given the graph before narrowing.
  std::function<void(const ir::Graph& graph, ir::NodeId product, const PrecisionChoice& choice)> take_choice;

  KeepIntermediate keep_intermediate = KeepIntermediate::none;
  std::string dump_dir;  // Each compile makes a new folder in it. Empty: "wootz-dumps".
  std::vector<std::string> skipped_passes;
  PassTable passes = standard_pass_table(Device::cpu);
  PassTable cuda_passes = standard_pass_table(Device::cuda);
  // Shown the module before the first pass and after each, and again before a GPU's own passes.
  std::function<void(const ir::Module& module)> observe;
  // If there is C++ to compile, it is first given the program, with an empty shared object for each target to
  // come.
  std::function<void(runtime::Program outline)> take_outline;
  // If set, the program and its lowering may have placeholders for weights, which the caller takes from here.
  passes::PendingWeights* pending_weights = nullptr;
  bool source_only = false;  // Runs no compiler, so the program gets no code.
};

// Adds to the targets and the chips, and sorts them. Each name may be a list, as in "x86-64-v3,cuda:sm_90".
// "cuda" stands for portable_chips().
void add_named_targets(Options& options, const std::vector<std::string>& names);

// Throws Error for whatever is wrong whichever model they are used on, so that a mistake waits for no work.
void check_options(const Options& options);

}  // namespace wootz::compiler
