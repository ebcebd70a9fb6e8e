// The higher-order operators: each calls subgraphs of the export.

#include "compiler/ops/control_flow.hpp"

#include <utility>

#include "base/error.hpp"
#include "base/joined.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/scan_loop.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/complex.hpp"
#include "frontends/pt2/graph_lowerer.hpp"

namespace wootz::pt2 {
namespace {

constexpr const char* mismatch = "the archive is damaged: a subgraph does not match its operands";

const Argument& input_of(const FxNode& node, size_t index) {
  require(index < node.inputs.size(), "{}", mismatch);
  return node.inputs[index].value;
}

const FxGraph& graph_of(const FxNode& node, size_t index) {
  require(input_of(node, index).graph != nullptr, "{}", mismatch);
  return *input_of(node, index).graph;
}

Entry entry_of(const Argument& argument, const Scope& scope) {
  return argument.name.empty() ? Entry(scope.size(argument)) : scope.entry(argument.name);
}

std::vector<Entry> entries_of(const std::vector<Argument>& arguments, const Scope& scope) {
  std::vector<Entry> entries;
  entries.reserve(arguments.size());
  for (const Argument& argument : arguments) entries.push_back(entry_of(argument, scope));
  return entries;
}

ops::Value value_of(const Entry& entry, ops::Builder& builder) {
  const auto* tensor = std::get_if<Tensor>(&entry);
  return tensor != nullptr ? tensor->read() : builder.fill_size({}, std::get<ir::Size>(entry));
}

ops::Values values_of(const std::vector<Entry>& entries, ops::Builder& builder) {
  ops::Values values;
  for (const Entry& entry : entries) values.push_back(value_of(entry, builder));
  return values;
}

ops::Value truth_of(const std::vector<Entry>& entries, ops::Builder& builder) {
  require(entries.size() == 1, "{}", mismatch);
  return ops::convert(ops::reshape(value_of(entries[0], builder), {}), DType::boolean);
}

// The operands as a body sees them, given the values that stand for them there. Sizes need none.
std::vector<Entry> seen_as(std::vector<Entry> operands, const ops::Values& values) {
  for (size_t i = 0; i < operands.size(); ++i) {
    if (std::holds_alternative<Tensor>(operands[i])) operands[i] = Tensor(values[i]);
  }
  return operands;
}

// What the export recorded of an output, if it has the same sizes in both graphs.
const TensorMeta* common_sizes(const FxGraph& a, const FxGraph& b, size_t output) {
  const auto meta_in = [&](const FxGraph& graph) -> const TensorMeta* {
    if (output >= graph.outputs.size()) return nullptr;
    const auto found = graph.tensors.find(graph.outputs[output].name);
    return found == graph.tensors.end() ? nullptr : &found->second;
  };
  const auto same = [](const SymInt& x, const SymInt& y) {
    return x.expression == y.expression && x.value == y.value;
  };
  const TensorMeta* first = meta_in(a);
  const TensorMeta* second = meta_in(b);
  return first != nullptr && second != nullptr && std::ranges::equal(first->sizes, second->sizes, same)
             ? first
             : nullptr;
}

}  // namespace

std::vector<Entry> GraphLowerer::lower_subgraph(const FxGraph& graph, const std::vector<Entry>& operands) {
  const std::vector<Argument> inputs = with_parts(graph.inputs, graph);
  require(inputs.size() == operands.size(), "{}", mismatch);
  Scope inner{graph, symbols_};
  for (size_t i = 0; i < operands.size(); ++i) inner.entries.emplace(inputs[i].name, operands[i]);
  const ir::Origin origin = builder_->origin();
  const int refused = refusal_count_;
  lower_nodes(inner);
  builder_->set_origin(origin);
  if (refusal_count_ > refused) throw AlreadyRefused();
  std::vector<Entry> results;
  for (const Argument& output : with_parts(graph.outputs, graph)) {
    if (output.kind != Argument::Kind::none) results.push_back(entry_of(output, inner));
  }
  return results;
}

std::vector<Entry> GraphLowerer::lower_apart(ops::Builder& builder, const FxGraph& graph,
                                             const std::vector<Entry>& operands) {
  // It may be lowered again, so what it learns of sizes ends with it.
  struct Restorer {
    GraphLowerer& lowerer;
    ops::Builder* builder;
    Symbols::Bindings bindings;
    ~Restorer() {
      lowerer.builder_ = builder;
      lowerer.symbols_.restore(std::move(bindings));
    }
  };
  const Restorer restorer{*this, std::exchange(builder_, &builder), symbols_.bindings()};
  std::vector<Entry> results = lower_subgraph(graph, operands);
  for (const Entry& operand : operands) {
    const auto* tensor = std::get_if<Tensor>(&operand);
    require(tensor == nullptr || !tensor->is_written(),
            "it writes to an operand in place; return the new value");
  }
  return results;
}

// A call of one subgraph, with settings before it and operands after it.
Results GraphLowerer::lower_region(const FxNode& node, const Scope& scope, size_t body_index) {
  const FxGraph& body = graph_of(node, body_index);
  std::vector<Argument> operands;
  for (size_t i = body_index + 1; i < node.inputs.size(); ++i) operands.push_back(node.inputs[i].value);
  Results results;
  results.entries = lower_subgraph(body, entries_of(with_parts(operands, scope.graph), scope));
  return results;
}

// (device, dtype, enabled, caches, body, operands...)
Results GraphLowerer::lower_autocast_region(const FxNode& node, const Scope& scope) {
  const std::unordered_set<std::string> outside = autocast_devices_;
  autocast_devices_.erase(input_of(node, 0).text);
  if (input_of(node, 2).integer != 0) autocast_devices_.insert(input_of(node, 0).text);
  try {
    Results results = lower_region(node, scope, 4);
    autocast_devices_ = outside;
    return results;
  } catch (...) {
    autocast_devices_ = outside;
    throw;
  }
}

// (predicate, if true, if false, operands)
Results GraphLowerer::lower_cond(const FxNode& node, const Scope& scope) {
  const std::vector<Entry> operands = entries_of(input_of(node, 3).items, scope);
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const TensorMeta* sizes = common_sizes(graph_of(node, 1), graph_of(node, 2), i);
    if (sizes == nullptr || node.outputs[i].kind != Argument::Kind::tensor || symbols_.has_unknown(*sizes))
      continue;
    // PyTorch names a size anew if it depends on data, though both branches agree on it.
    const std::vector<SymInt>& renamed = scope.meta(node.outputs[i].name).sizes;
    for (size_t axis = 0; axis < std::min(renamed.size(), sizes->sizes.size()); ++axis)
      symbols_.learn(renamed[axis], symbols_.size(sizes->sizes[axis]));
  }
  std::vector<ir::Type> types;
  for (const Argument& output : node.outputs) {
    require(output.kind != Argument::Kind::tensor || !symbols_.has_unknown(scope.meta(output.name)),
            "its branches give tensors of different sizes, which is not supported; pad them to one size");
    types.push_back(output.kind == Argument::Kind::tensor ? symbols_.type(scope.meta(output.name))
                                                          : ir::Type{DType::i64});
  }
  const auto branch_at = [&](size_t index) {
    symbols_.measure_those_in(graph_of(node, index));
    return [&, index](ops::Builder& body, const ops::Values& captured) {
      return values_of(lower_apart(body, graph_of(node, index), seen_as(operands, captured)), body);
    };
  };
  const ops::Branch if_true = branch_at(1);
  const ops::Branch if_false = branch_at(2);
  const ops::Value condition = truth_of({entry_of(input_of(node, 0), scope)}, *builder_);
  return ops::branch(condition, types, values_of(operands, *builder_), if_true, if_false);
}

// (condition, body, carried, further operands)
Results GraphLowerer::lower_while_loop(const FxNode& node, const Scope& scope) {
  const FxGraph& condition = graph_of(node, 0);
  const FxGraph& step = graph_of(node, 1);
  symbols_.measure_those_in(condition);
  symbols_.measure_those_in(step);
  const ops::Values initial = values_of(entries_of(input_of(node, 2).items, scope), *builder_);
  const std::vector<Entry> others = entries_of(input_of(node, 3).items, scope);
  const ops::Values captured = values_of(others, *builder_);

  const auto call = [&](ops::Builder& builder, const FxGraph& graph, const ops::Values& carried,
                        const ops::Values& seen) {
    return lower_apart(builder, graph, joined(Results(carried).entries, seen_as(others, seen)));
  };
  const ops::Value starts = truth_of(call(*builder_, condition, initial, captured), *builder_);
  return ops::loop(starts, initial, captured,
                   [&](ops::Builder& body, const ops::Values& carried, const ops::Values& seen) {
                     const ops::Values next = values_of(call(body, step, carried, seen), body);
                     return ops::Iteration{next, truth_of(call(body, condition, next, seen), body)};
                   });
}

// (step, carried, sequences, further operands). A map is a scan without the second.
Results GraphLowerer::lower_scan(const FxNode& node, const Scope& scope, bool carries) {
  const FxGraph& step = graph_of(node, 0);
  symbols_.measure_those_in(step);
  const auto list_at = [&](size_t index) { return entries_of(input_of(node, index).items, scope); };
  const std::vector<Entry> carried = carries ? list_at(1) : std::vector<Entry>();
  const std::vector<Entry> sequences = list_at(carries ? 2 : 1);
  const std::vector<Entry> others = list_at(carries ? 3 : 2);
  require(!sequences.empty(), "{}", mismatch);

  ops::ScanLoop scan{.carried = values_of(carried, *builder_),
                     .sequences = values_of(sequences, *builder_),
                     .captured = values_of(others, *builder_)};
  scan.length = scan.sequences[0].extent(0);
  for (const ops::Value sequence : scan.sequences)
    builder_->guard_equal(sequence.extent(0), scan.length, "the lengths of a scan's sequences");
  for (size_t i = carried.size(); i < node.outputs.size(); ++i) {
    const TensorMeta& stacked = scope.meta(node.outputs[i].name);
    require(!symbols_.has_unknown(stacked) && !stacked.sizes.empty(),
            "its steps give tensors whose sizes depend on data; pad them to one size");
    ir::Shape& shape = scan.results.emplace_back(symbols_.type(stacked)).shape;
    shape.erase(shape.begin());
  }
  const std::vector<Entry> operands = joined(joined(carried, sequences), others);
  return ops::scan_loop(*builder_, scan, [&](ops::Builder& body, const ops::Values& values) {
    return values_of(lower_apart(body, step, seen_as(operands, values)), body);
  });
}

}  // namespace wootz::pt2
