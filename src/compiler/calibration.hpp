#pragma once

#include "compiler/options.hpp"
#include "compiler/passes/precision_request.hpp"

namespace wootz::compiler {

// Compiles the entry point as it is, for this CPU, and runs it on each of Options::calibration. See
// precision::Request::calibrate.
precision::Calibration calibrate(const ir::Graph& entry, const std::vector<ir::NodeId>& values,
                                 const Options& options);

}  // namespace wootz::compiler
