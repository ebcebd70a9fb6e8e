#pragma once

#include "frontends/onnx/broadcaster.hpp"
#include "frontends/onnx/functions.hpp"
#include "frontends/onnx/known_values.hpp"
#include "frontends/onnx/refusals.hpp"
#include "frontends/onnx/tensor.hpp"

namespace wootz::onnx {

// What all the graphs of a model share while it is imported.
struct ModelContext {
  explicit ModelContext(const ModelProto& model) : functions(model) {}

  Functions functions;
  Refusals refusals;
  std::vector<ir::Binding> example_sizes;
};

// The names of one graph or of one call of a function.
struct Scope {
  const Opsets* opsets = nullptr;
  // The scope around a subgraph that is built into the same graph.
  const Scope* outer = nullptr;
  // Within a function, its caller's, by name.
  std::map<std::string_view, const AttributeProto*> attributes = {};
  // A weight stays a TensorProto until it is read, since its type may not be supported.
  mutable std::unordered_map<std::string_view, std::variant<Entry, const TensorProto*>> entries = {};

  void define(std::string_view name, Entry entry) { entries.insert_or_assign(name, std::move(entry)); }
  // Null if it refers to an attribute that the function's caller left out.
  const AttributeProto* resolve(const AttributeProto& attribute) const;
};

// Lowers ONNX graphs into one builder. The body of a loop or of a branch has a builder, and so one of these,
// of its own.
class GraphImporter {
 public:
  GraphImporter(ModelContext& context, ops::Builder& builder)
      : context_(context), builder_(builder), known_(builder) {}

  ModelContext& context() const { return context_; }
  ops::Builder& builder() const { return builder_; }
  KnownValues& known() { return known_; }
  Broadcaster& broadcaster() { return broadcaster_; }

  // Gives the outputs of a graph whose inputs are in `scope`. If a node is refused, the context notes that,
  // and what depends on it is skipped, up to the model's own graph, which then throws Error.
  std::vector<Entry> import(const GraphProto& graph, Scope& scope);
  const Entry& entry(std::string_view name, const Scope& scope);
  // What to throw when a tensor, called `what`, is needed at compile time and is not constant.
  NeedsFixing need_of(ops::Value x, std::string_view what);

 private:
  void import_node(const NodeProto& node, Scope& scope);
  std::vector<Entry> call_function(const FunctionProto& function, const NodeProto& node, const Scope& scope);

  ModelContext& context_;
  ops::Builder& builder_;
  KnownValues known_;
  Broadcaster broadcaster_;
};

}  // namespace wootz::onnx
