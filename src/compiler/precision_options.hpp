#pragma once

#include <set>

#include "compiler/options.hpp"
#include "compiler/passes/precision_request.hpp"

namespace wootz::compiler {

// Whether a name of keep_wide matches any of the modules that the model runs.
bool matches_a_module(const std::string& pattern, const ir::Module& module);

// Throws Error for a name that matches none of these modules.
void check_keep_wide(const std::vector<std::string>& patterns, const std::set<std::string>& modules);

// What the options ask of the passes, for one compile. The options must outlive it. Throws Error for a name
// in keep_wide that matches no module.
precision::Request precision_request(const Options& options, const ir::Module& module);

}  // namespace wootz::compiler
