#pragma once

#include "compiler/compile.hpp"

// Running chosen passes, as `wootz opt` does.

namespace wootz::compiler {

// The standard passes in order, with their pipelines.
std::string list_passes();

// Each name is that of a pass, or of a pipeline for those of its passes that the module has not been through,
// or "all" or "cuda" for all that are still to come for a CPU or for a GPU. Throws Error, with the nearest
// name, for any other.
std::vector<Pass> choose_passes(const ir::Module& module, const std::vector<std::string>& names,
                                const std::vector<std::string>& skipped);

// Writes IR text, and its large weights into the "weights" folder beside it.
void save_ir(const ir::Module& module, const std::string& path);

}  // namespace wootz::compiler
