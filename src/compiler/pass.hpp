#pragma once

#include <span>
#include <variant>

#include "compiler/ir/graph.hpp"

namespace wootz::compiler {

// Each gives nothing if the graph stays as it is. The second kind also looks at the module's other graphs.
using GraphPass = std::optional<ir::Graph> (*)(const ir::Graph& graph);
using ModulePass = std::optional<ir::Graph> (*)(const ir::Graph& graph, const ir::Module& module);

struct Pass {
  std::string_view pipeline;
  // Unique in its table. A pass that runs again has a number after a dot: "simplify.2".
  std::string_view name;
  std::variant<GraphPass, ModulePass> run;
  // Checks what later stages rely on this pass for. Only a pass without one can be skipped.
  void (*guarantee)(const ir::Graph& graph) = nullptr;
};

// These take in the bodies of the graph's loops too.
std::optional<ir::Graph> run(const Pass& pass, const ir::Graph& graph, const ir::Module& module);
void check_guarantee(const Pass& pass, const ir::Graph& graph);

using PassTable = std::span<const Pass>;

PassTable standard_pass_table();

// The passes that a module has still to go through, less those named. A name without a number stands for
// every run of that pass that can be skipped. Throws Error for a name that is unknown or that cannot be
// skipped.
std::vector<Pass> remaining_passes(PassTable table, const ir::Module& module,
                                   const std::vector<std::string>& skipped);

// Verifies a module, and holds it to the guarantees of the passes that it says it has been through.
void verify_stage(PassTable table, const ir::Module& module);

}  // namespace wootz::compiler
