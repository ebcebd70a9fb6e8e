#pragma once

#include "compiler/options.hpp"
#include "compiler/passes/precision_request.hpp"

namespace wootz::compiler {

// What the options ask of the passes, for one compile. The options must outlive it. Throws Error for a name
// in keep_wide that matches no module.
precision::Request precision_request(const Options& options, const ir::Module& module);

}  // namespace wootz::compiler
