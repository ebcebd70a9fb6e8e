#pragma once

#include <unordered_set>

#include <functional>
#include <set>

#include "base/text_map.hpp"
#include "frontends/onnx/broadcaster.hpp"
#include "frontends/onnx/functions.hpp"
#include "frontends/onnx/known_values.hpp"
#include "frontends/onnx/refusals.hpp"
#include "frontends/onnx/tensor.hpp"

namespace wootz::ops {
class SubgraphBuilder;
}

namespace wootz::onnx {

TextViewSet initializer_names(const GraphProto& graph);

// What all the graphs of a model share while it is imported.
struct ModelContext {
  explicit ModelContext(const ModelProto& model) : functions(model) {}

  // Counts the nodes of subgraphs, and whatever costs as much, and throws Error once there are too many.
  // Nested loops and functions multiply them.
  void spend(size_t nodes);

  Functions functions;
  Refusals refusals;
  std::vector<ir::Binding> example_sizes;
  size_t spent_nodes = 0;
  std::unordered_set<const void*> large_parts;  // The nodes and attributes of many bytes that have been read.
};

// The names of one graph or of one call of a function.
struct Scope {
  struct Argument {
    const AttributeProto* attribute;
    const Scope* home;  // Where it was written, or null for a default.
  };

  const Opsets* opsets = nullptr;
  const Scope* outer = nullptr;  // Around a subgraph.
  bool is_in_subgraph = false;   // Also in a function that one calls.
  // Within a function, its caller's, by name.
  std::map<std::string_view, Argument> attributes = {};
  // A weight stays a TensorProto until it is read, since its type may not be supported.
  TextMap<std::variant<Entry, const TensorProto*>, std::string_view> entries = {};

  void define(std::string_view name, Entry entry) { entries.insert_or_assign(name, std::move(entry)); }
  // Null if it refers to an attribute that the function's caller left out.
  const AttributeProto* resolve(const AttributeProto& attribute) const;
  // The scope whose names a graph in an attribute sees. Null if the attribute is a function's default.
  const Scope* home_of(const AttributeProto& attribute) const;
};

// Lowers ONNX graphs into one builder. The body of a loop or of a branch has a builder, and so one of these,
// of its own.
class GraphImporter {
 public:
  GraphImporter(ModelContext& context, ops::Builder& builder)
      : context_(context), builder_(builder), known_(builder) {}
  GraphImporter(GraphImporter& outer, ops::SubgraphBuilder& subgraph, ir::Size may_run);

  ModelContext& context() const { return context_; }
  ops::Builder& builder() const { return builder_; }
  KnownValues& known() { return known_; }
  Broadcaster& broadcaster() { return broadcaster_; }

  // Gives the outputs of a graph whose inputs are in `scope`. If a node is refused, the context notes that,
  // and what depends on it is skipped, up to the model's own graph, which then throws Error.
  std::vector<Entry> import(const GraphProto& graph, Scope& scope);
  // The same for a graph that sees the names of `outer`. It ends the node that has it if any is refused.
  std::vector<Entry> import_subgraph(const GraphProto& graph, const Scope& outer, std::vector<Entry> inputs);
  // Calls a function that builds subgraphs. Gives why they were refused, if they were, and forgets that.
  std::optional<std::string> obstacle_to(const std::function<void()>& build);

  const Entry& entry(std::string_view name, const Scope& scope);
  // What stands for a value of this graph or of any around it.
  ops::Value own(ops::Value x);
  // Has calls check a condition on their inputs' sizes before they start, unless those sizes show that this
  // graph does not run. So a caller can tell that it needs another compile.
  void guard_calls(const ir::Size& condition, std::string text);
  // What to throw when a tensor, called `what`, is needed at compile time and is not constant.
  NeedsFixing need_of(ops::Value x, std::string_view what);
  NeedsFixing need_of(const ir::Size& size, std::string_view what);

 private:
  void charge_for_repeats(const NodeProto& node, const Scope& scope);
  void import_node(const NodeProto& node, Scope& scope);
  std::vector<Entry> call_function(const FunctionProto& function, const NodeProto& node, const Scope& scope);
  std::vector<std::string> model_inputs_behind(ops::Value x, std::string_view what);

  ModelContext& context_;
  ops::Builder& builder_;
  KnownValues known_;
  Broadcaster broadcaster_;
  GraphImporter* outer_ = nullptr;
  ops::SubgraphBuilder* subgraph_ = nullptr;
  ir::Size may_run_ = 1;
  ir::NodeId charged_primitives_ = 0;
  std::unordered_map<const TensorProto*, Entry> weights_;
  std::unordered_map<const Entry*, Entry> outer_entries_;
};

}  // namespace wootz::onnx
