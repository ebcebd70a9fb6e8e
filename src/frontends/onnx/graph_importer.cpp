#include "frontends/onnx/graph_importer.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "base/overloaded.hpp"
#include "compiler/ir/input_symbols.hpp"
#include "compiler/ir/node_traits.hpp"
#include "compiler/ops/subgraph.hpp"
#include "frontends/onnx/entries.hpp"
#include "frontends/onnx/lowering.hpp"
#include "frontends/onnx/source.hpp"

namespace wootz::onnx {
namespace {

// A name has no value, since the node that gives it was refused.
struct FollowsRefusal {};

// What is charged as one node.
constexpr size_t bytes_per_node = 256;
constexpr ir::NodeId primitives_per_node = 8;

size_t bytes_of(const std::vector<std::string>& texts) {
  size_t bytes = 0;
  for (const std::string& text : texts) bytes += 8 + text.size();
  return bytes;
}

// Those that a lowering may copy. A tensor of a native type is shared.
size_t bytes_of(const AttributeProto& attribute) {
  return std::visit(
      Overloaded{[](const TensorProto& tensor) { return is_native(tensor.type) ? 0 : tensor.bytes.size(); },
                 [](const std::string& text) { return text.size(); },
                 [](const std::vector<std::string>& texts) { return bytes_of(texts); },
                 []<class T>(const std::vector<T>& numbers) { return sizeof(T) * numbers.size(); },
                 [](const auto& /*other*/) { return size_t{0}; }},
      attribute.value);
}

}  // namespace

TextViewSet initializer_names(const GraphProto& graph) {
  TextViewSet names;
  for (const TensorProto& initializer : graph.initializers) names.emplace(initializer.name);
  return names;
}

void ModelContext::spend(size_t nodes) {
  constexpr size_t most = size_t{1} << 18;
  require(
      (spent_nodes += nodes) <= most,
      "the model's functions, subgraphs and sequences come to more than {} nodes, once they are written out",
      most);
}

const AttributeProto* Scope::resolve(const AttributeProto& attribute) const {
  if (attribute.reference.empty()) return &attribute;
  const auto found = attributes.find(attribute.reference);
  return found == attributes.end() ? nullptr : found->second.attribute;
}

const Scope* Scope::home_of(const AttributeProto& attribute) const {
  return attribute.reference.empty() ? this : attributes.at(attribute.reference).home;
}

GraphImporter::GraphImporter(GraphImporter& outer, ops::SubgraphBuilder& subgraph, ir::Size may_run)
    : GraphImporter(outer.context_, subgraph.builder()) {
  broadcaster_ = outer.broadcaster_;
  outer_ = &outer;
  subgraph_ = &subgraph;
  if (ir::is_bound(may_run, context_.example_sizes)) may_run_ = std::move(may_run);
}

const Entry& GraphImporter::entry(std::string_view name, const Scope& scope) {
  for (const Scope* holder = &scope; holder != nullptr; holder = holder->outer) {
    const auto found = holder->entries.find(name);
    if (found == holder->entries.end()) continue;
    if (const auto* weight = std::get_if<const TensorProto*>(&found->second)) {
      const TensorProto& tensor = **weight;
      if (!weights_.contains(&tensor))
        weights_.emplace(&tensor, Tensor(literal(builder_, tensor.name, to_array(tensor)), tensor.type));
      return weights_.at(&tensor);
    }
    const auto& held = std::get<Entry>(found->second);
    if (outer_ == nullptr) return held;
    const std::vector<ops::Value> values = values_in({held});
    if (values.empty() || &values[0].builder() == &builder_) return held;
    const auto [seen, is_new] = outer_entries_.try_emplace(&held, held);
    if (is_new) for_each_value(seen->second, [this](ops::Value& x) { x = own(x); });
    return seen->second;
  }
  if (!context_.refusals.empty()) throw FollowsRefusal();
  fail("the file is damaged: nothing gives the tensor '{}'", escaped(name));
}

ops::Value GraphImporter::own(ops::Value x) {
  if (&x.builder() == &builder_) return x;
  invariant(outer_ != nullptr, "a value belongs to this graph or to one around it");
  x = outer_->own(x);
  if (outer_->known_.is_constant(x) || ir::is_literal(x.node())) return subgraph_->repeat(x);
  const ops::Value inside = subgraph_->capture(x);
  known_.inherit(inside, outer_->known_, x);
  return inside;
}

void GraphImporter::guard_calls(const ir::Size& condition, std::string text) {
  if (outer_ == nullptr) return builder_.guard(condition, std::move(text));
  outer_->guard_calls(max(condition, 1 - may_run_), std::move(text));
}

std::vector<std::string> GraphImporter::model_inputs_behind(ops::Value x, std::string_view what) {
  std::vector<std::string> names;
  for (const ops::Value input : known_.inputs_behind(x)) {
    if (outer_ != nullptr) {
      const std::optional<ops::Value> source = subgraph_->source_of(input);
      if (!source) fail("{} must be known at compile time, but changes in a loop", what);
      std::ranges::move(outer_->model_inputs_behind(*source, what), std::back_inserter(names));
      continue;
    }
    const std::string& name = input.node().as<ir::Input>()->name;
    require(ir::estimate(ir::product(input.shape()), 1) <= KnownValues::most_elements,
            "{} must be known at compile time, but depends on the data of '{}'", what, escaped(name));
    names.push_back(name);
  }
  return names;
}

NeedsFixing GraphImporter::need_of(ops::Value x, std::string_view what) {
  const std::vector<std::string> names = model_inputs_behind(x, what);
  const std::string cause = names.empty() ? "the sizes of the inputs" : "'" + escaped(names[0]) + "'";
  return NeedsFixing(fmt::format("{} must be known at compile time, but depends on {}", what, cause), names);
}

NeedsFixing GraphImporter::need_of(const ir::Size& size, std::string_view what) {
  for (GraphImporter* importer = this; importer != nullptr; importer = importer->outer_) {
    if (const std::optional<ops::Value> source = importer->known_.measured_for(size))
      return importer->need_of(*source, what);
  }
  return NeedsFixing(fmt::format("{} must be known at compile time, but is {}", what, size));
}

std::vector<Entry> GraphImporter::import(const GraphProto& graph, Scope& scope) {
  if (scope.is_in_subgraph) context_.spend(1 + graph.nodes.size() + graph.initializers.size());
  for (const TensorProto& initializer : graph.initializers)
    scope.entries.emplace(initializer.name, &initializer);
  const ir::Origin caller = builder_.origin();
  for (const NodeProto& node : graph.nodes) {
    builder_.set_origin(add_source(builder_.provenance(), node, caller));
    try {
      import_node(node, scope);
    } catch (const NeedsFixing& need) {
      if (!context_.refusals.empty()) continue;
      throw NeedsFixing(fmt::format("{} in node '{}': {}", escaped(operator_name(node)),
                                    escaped(node_name(node)), need.what()),
                        need.inputs);
    } catch (const Error& error) {
      context_.refusals.add(operator_name(node), node_name(node), error.what());
    } catch (const FollowsRefusal&) {
      continue;
    }
  }
  builder_.set_origin(caller);
  if (caller == ir::Origin::none) context_.refusals.report();
  std::vector<Entry> results;
  for (const ValueInfoProto& output : graph.outputs) results.push_back(entry(output.name, scope));
  return results;
}

std::vector<Entry> GraphImporter::import_subgraph(const GraphProto& graph, const Scope& outer,
                                                  std::vector<Entry> inputs) {
  // Old files list their weights as further inputs.
  const TextViewSet weights = initializer_names(graph);
  const auto is_weight = [&](const ValueInfoProto& input) { return weights.contains(input.name); };
  require(inputs.size() <= graph.inputs.size() &&
              std::all_of(graph.inputs.begin() + std::ssize(inputs), graph.inputs.end(), is_weight),
          "its subgraph takes {} inputs, but is given {}", graph.inputs.size(), inputs.size());
  Scope inner = {
      .opsets = outer.opsets, .outer = &outer, .is_in_subgraph = true, .attributes = outer.attributes};
  for (size_t i = 0; i < inputs.size(); ++i) inner.define(graph.inputs[i].name, std::move(inputs[i]));
  std::vector<Entry> results = import(graph, inner);
  if (!context_.refusals.empty()) throw FollowsRefusal();
  return results;
}

std::optional<std::string> GraphImporter::obstacle_to(const std::function<void()>& build) {
  if (!context_.refusals.empty()) throw FollowsRefusal();
  try {
    build();
    return std::nullopt;
  } catch (const NeedsFixing&) {
    throw;
  } catch (const Error& error) {
    context_.refusals = {};
    return error.what();
  } catch (const FollowsRefusal&) {
    return std::exchange(context_.refusals, {}).first();
  }
}

// The file pays for a node's bytes only once, however often a function or a loop repeats it.
void GraphImporter::charge_for_repeats(const NodeProto& node, const Scope& scope) {
  const auto charge = [&](const void* part, size_t bytes) {
    const bool repeats = bytes >= bytes_per_node && !context_.large_parts.insert(part).second;
    context_.spend(repeats ? bytes / bytes_per_node : 0);
  };
  charge(&node, bytes_of(node.inputs) + bytes_of(node.outputs) + 8 * node.attributes.size());
  for (const AttributeProto& attribute : node.attributes) {
    if (const AttributeProto* given = scope.resolve(attribute)) charge(given, bytes_of(*given));
  }
}

void GraphImporter::import_node(const NodeProto& node, Scope& scope) {
  charge_for_repeats(node, scope);
  std::vector<Entry> results;
  if (const FunctionProto* function = context_.functions.find(node)) {
    results = call_function(*function, node, scope);
  } else {
    OnnxCall call(node, scope, *this);
    results = find_lowering(node)->lower(call).entries;
    call.require_all_read();
  }
  for (uint32_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i].empty()) continue;
    require(i < results.size(), "its output {} is not supported", i);
    if (auto* tensor = std::get_if<Tensor>(&results[i])) {
      require(tensor->value.shape().size() <= limits::rank, "its output has more than {} axes", limits::rank);
      tensor->value = known_.simplest(tensor->value, node.outputs[i]);
      builder_.record_result(i, tensor->value);
      for (; charged_primitives_ < tensor->value.id(); charged_primitives_ += primitives_per_node)
        context_.spend(1);
    }
    // Each sequence has its own list, of which 32 tensors cost about as much as a node.
    if (const auto* sequence = std::get_if<Sequence>(&results[i])) context_.spend(sequence->size() / 32);
    scope.define(node.outputs[i], std::move(results[i]));
  }
}

std::vector<Entry> GraphImporter::call_function(const FunctionProto& function, const NodeProto& node,
                                                const Scope& scope) {
  const std::vector<ValueInfoProto>& parameters = function.body.inputs;
  require(node.inputs.size() <= parameters.size(), "it has {} inputs, but its function takes {}",
          node.inputs.size(), parameters.size());
  Scope inner = {.opsets = &function.opsets, .is_in_subgraph = scope.is_in_subgraph};
  for (size_t i = 0; i < parameters.size(); ++i) {
    const bool is_given = i < node.inputs.size() && !node.inputs[i].empty();
    inner.define(parameters[i].name, is_given ? entry(node.inputs[i], scope) : Absent());
  }
  for (const AttributeProto& attribute : node.attributes) {
    if (const AttributeProto* given = scope.resolve(attribute))
      inner.attributes.emplace(attribute.name, Scope::Argument{given, scope.home_of(attribute)});
  }
  for (const AttributeProto& fallback : function.default_attributes)
    inner.attributes.emplace(fallback.name, Scope::Argument{&fallback, nullptr});
  return import(function.body, inner);
}

}  // namespace wootz::onnx
