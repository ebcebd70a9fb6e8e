#pragma once

#include <variant>

#include "compiler/ir/graph.hpp"

namespace wootz::precision {
class Request;
}

namespace wootz::passes {

class PendingWeights;

// What a pass may know beyond its graph. Its device is that of its table. It is never told a CPU's features
// or a GPU's chip, since one lowering serves all of a package's targets for that device.
struct PassContext {
  const ir::Module& module;  // That has the graph, as it was before the pass.
  // For a GPU: the same entry point after all of the CPU's passes. Null for the body of a loop, and when
  // passes are run by name.
  const ir::Graph* on_cpu = nullptr;
  // What the user asked to have narrowed, or null for nothing.
  precision::Request* precision = nullptr;
  // Takes the weights that may be computed after the compile, or is null if none may.
  PendingWeights* pending_weights = nullptr;
};

// A row of a pass table.
struct Pass {
  // Each gives nothing if the graph stays as it is.
  using Plain = std::optional<ir::Graph> (*)(const ir::Graph& graph);
  using InContext = std::optional<ir::Graph> (*)(const ir::Graph& graph, const PassContext& context);

  std::string_view pipeline;
  // Unique in all tables. A pass that runs again has a number after a dot: "simplify.2".
  std::string_view name;
  std::variant<Plain, InContext> run;
  // Checks what later stages rely on this pass for. Only a pass without one can be skipped.
  void (*guarantee)(const ir::Graph& graph) = nullptr;
};

}  // namespace wootz::passes
