#pragma once

#include "compiler/compile.hpp"
#include "inspect/precision/samples.hpp"
#include "wootz/precision_report.hpp"

// How far a precision takes a model's outputs from float32.

namespace wootz::inspect {

// Counts one more call of an entry point. Each of its outputs keeps the worst figures of any call.
void add_output_errors(PrecisionReport& report, const ir::Graph& graph, const std::vector<Array>& narrow,
                       const std::vector<Array>& wide);

// Runs each sample through `narrow`, which `imported` was compiled to with these options, and through
// `imported` without a precision. Every call starts from the initial state, and the samples do not change.
void measure_outputs(PrecisionReport& report, const ir::Module& imported, const compiler::Compiled& narrow,
                     const compiler::Options& options, const std::vector<Sample>& samples);

}  // namespace wootz::inspect
