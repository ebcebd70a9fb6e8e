#include "frontends/onnx/graph_importer.hpp"

#include "base/limits.hpp"
#include "frontends/onnx/lowering.hpp"
#include "frontends/onnx/source.hpp"

namespace wootz::onnx {
namespace {

// A name has no value, since the node that gives it was refused.
struct FollowsRefusal {};

}  // namespace

const AttributeProto* Scope::resolve(const AttributeProto& attribute) const {
  if (attribute.reference.empty()) return &attribute;
  const auto found = attributes.find(attribute.reference);
  return found == attributes.end() ? nullptr : found->second;
}

const Entry& GraphImporter::entry(std::string_view name, const Scope& scope) {
  for (const Scope* holder = &scope; holder != nullptr; holder = holder->outer) {
    const auto found = holder->entries.find(name);
    if (found == holder->entries.end()) continue;
    if (const auto* weight = std::get_if<const TensorProto*>(&found->second)) {
      const TensorProto& tensor = **weight;
      found->second = Entry(Tensor(literal(builder_, tensor.name, to_array(tensor)), tensor.type));
    }
    return std::get<Entry>(found->second);
  }
  if (!context_.refusals.empty()) throw FollowsRefusal();
  fail("the file is damaged: nothing gives the tensor '{}'", escaped(name));
}

NeedsFixing GraphImporter::need_of(ops::Value x, std::string_view what) {
  std::vector<std::string> names;
  for (const ops::Value input : known_.inputs_behind(x)) {
    const std::string& name = input.node().as<ir::Input>()->name;
    require(ir::estimate(ir::product(input.shape()), 1) <= KnownValues::most_elements,
            "{} must be known at compile time, but depends on the data of '{}'", what, escaped(name));
    names.push_back(name);
  }
  const std::string cause = names.empty() ? "the sizes of the inputs" : "'" + escaped(names[0]) + "'";
  return NeedsFixing(fmt::format("{} must be known at compile time, but depends on {}", what, cause), names);
}

std::vector<Entry> GraphImporter::import(const GraphProto& graph, Scope& scope) {
  for (const TensorProto& initializer : graph.initializers)
    scope.entries.emplace(initializer.name, &initializer);
  const ir::Origin caller = builder_.origin();
  for (const NodeProto& node : graph.nodes) {
    builder_.set_origin(add_source(builder_.provenance(), node, caller));
    try {
      import_node(node, scope);
    } catch (const NeedsFixing& need) {
      context_.refusals.report();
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

void GraphImporter::import_node(const NodeProto& node, Scope& scope) {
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
    }
    scope.define(node.outputs[i], std::move(results[i]));
  }
}

std::vector<Entry> GraphImporter::call_function(const FunctionProto& function, const NodeProto& node,
                                                const Scope& scope) {
  const std::vector<ValueInfoProto>& parameters = function.body.inputs;
  require(node.inputs.size() <= parameters.size(), "it has {} inputs, but its function takes {}",
          node.inputs.size(), parameters.size());
  Scope inner = {.opsets = &function.opsets};
  for (size_t i = 0; i < parameters.size(); ++i) {
    const bool is_given = i < node.inputs.size() && !node.inputs[i].empty();
    inner.define(parameters[i].name, is_given ? entry(node.inputs[i], scope) : Absent());
  }
  for (const AttributeProto& attribute : node.attributes) {
    if (const AttributeProto* given = scope.resolve(attribute))
      inner.attributes.emplace(attribute.name, given);
  }
  for (const AttributeProto& fallback : function.default_attributes)
    inner.attributes.emplace(fallback.name, &fallback);
  return import(function.body, inner);
}

}  // namespace wootz::onnx
