#pragma once

#include "compiler/ops/subgraph.hpp"
#include "frontends/onnx/call.hpp"

namespace wootz::onnx {

// The graph in an attribute of a node, and the scope whose names it sees.
struct GraphAttribute {
  GraphAttribute(OnnxCall& call, std::string_view name);

  std::vector<Entry> import(GraphImporter& importer, std::vector<Entry> inputs) const {
    return importer.import_subgraph(graph, *scope, std::move(inputs));
  }

  const GraphProto& graph;
  const Scope* scope;
};

// A branch or an iteration, while it is lowered into a graph of its own.
class Body {
 public:
  // It does not run unless the condition `may_run` holds.
  explicit Body(GraphImporter& outer, ir::Size may_run = 1)
      : subgraph_(outer.builder()), importer_(outer, subgraph_, std::move(may_run)) {}

  GraphImporter& importer() { return importer_; }
  ops::Builder& builder() { return subgraph_.builder(); }
  ops::Value parameter(ir::Type type) { return subgraph_.parameter(std::move(type)); }
  ops::Subgraph finish(const ops::Values& results) &&;

 private:
  ops::SubgraphBuilder subgraph_;
  GraphImporter importer_;
};

// The one element of a tensor that must have that dtype. `what` reads like "its condition".
ops::Value scalar_in(const Entry& entry, DType dtype, std::string_view what);

}  // namespace wootz::onnx
