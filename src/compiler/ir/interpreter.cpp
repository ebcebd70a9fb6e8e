#include "compiler/ir/interpreter.hpp"

#include "base/error.hpp"
#include "compiler/ir/evaluation.hpp"
#include "compiler/ir/input_symbols.hpp"
#include "compiler/ir/reference/scalar.hpp"

namespace wootz::ir {
namespace {

// Works out the symbols from the inputs, and checks the inputs.
std::vector<Binding> bind(const Graph& graph, const std::vector<Array>& inputs) {
  require(inputs.size() == graph.inputs.size(), "expected {} inputs, got {}", graph.inputs.size(),
          inputs.size());
  const auto node = [&](size_t input) -> const Node& { return graph[graph.inputs[input]]; };
  const auto expect = [&](bool condition, size_t input, const std::string& where = "") {
    if (condition) return;
    fail("input '{}' must be {}{}, but is {}", escaped(node(input).as<Input>()->name), node(input).type,
         where, type_of(inputs[input]));
  };

  for (size_t i = 0; i < inputs.size(); ++i) {
    expect(inputs[i].dtype == node(i).type.dtype && inputs[i].shape.size() == node(i).type.shape.size(), i);
  }
  std::vector<Binding> bindings;
  for (const auto& [form, input, axis] : input_symbols(graph)) {
    const int64_t value = (inputs[input].shape[axis] - form.offset) / form.scale;
    const Range& range = form.range;
    expect(value >= range.min && value <= range.max, input,
           fmt::format(" with {} from {} to {}", form.symbol, range.min, range.max));
    bindings.push_back({form.symbol, value});
  }
  for (size_t i = 0; i < inputs.size(); ++i)
    expect(inputs[i].shape == evaluate(node(i).type.shape, bindings), i);
  return bindings;
}

[[noreturn]] void fail_at(const Graph& graph, Origin origin, std::string_view message) {
  if (origin == Origin::none) fail("{}", message);
  fail("{}, in {}", message, graph.provenance->describe(origin));
}

}  // namespace

Array evaluate(const Node& node, const std::vector<Array>& operands, const std::vector<Binding>& bindings) {
  const Evaluation evaluation{operands, bindings, node.type.dtype, evaluate(node.type.shape, bindings)};
  return std::visit([&](const auto& op) { return op.evaluate(evaluation); }, node.op);
}

Interpreter::Interpreter(const Graph& graph, std::vector<Array> inputs, StateValues state)
    : graph_(graph),
      bindings_(ir::bind(graph, inputs)),
      state_(std::move(state)),
      values_(graph.size()),
      uses_left_(count_uses(graph)),
      walk_(graph.forwards()),
      next_(walk_.begin()) {
  check_guards();
  for (size_t i = 0; i < inputs.size(); ++i) inputs_[graph.inputs[i]] = std::move(inputs[i]);
}

void Interpreter::check_guards() const {
  for (const Guard& guard : graph_.guards) {
    if (!is_bound(guard.condition, bindings_) || ir::evaluate(guard.condition, bindings_) != 0) continue;
    fail_at(graph_, guard.origin, fmt::format("the inputs break the condition {}", escaped(guard.text)));
  }
}

void Interpreter::measure(NodeId id, const Array& value) {
  const LinearForm symbol = symbol_of(*graph_[id].as<Measure>());
  const int64_t size = first_element(value).integer;
  if (size < symbol.range.min || size > symbol.range.max)
    fail_at(graph_, graph_[id].origin,
            fmt::format("the size {} is outside the range of {}", size, symbol.symbol));
  bindings_.push_back({symbol.symbol, size});
  check_guards();
}

Array& Interpreter::step() {
  const NodeId id = next();
  if (id > 0) release_after(id - 1);
  ++next_;
  std::vector<Array> operands;
  operands.reserve(graph_[id].operands.size());
  for (const NodeId operand : graph_[id].operands) operands.push_back(values_[operand]);
  values_[id] = evaluate(id, operands);
  if (graph_[id].is<Measure>()) measure(id, values_[id]);
  return values_[id];
}

void Interpreter::release_after(NodeId id) {
  for (const NodeId operand : graph_[id].operands) {
    if (--uses_left_[operand] == 0) values_[operand] = {};
  }
  if (uses_left_[id] == 0) values_[id] = {};
}

Array Interpreter::evaluate(NodeId id, const std::vector<Array>& operands) const {
  const Node& node = graph_[id];
  if (node.is<Input>()) return inputs_.at(id);
  if (node.is<State>() && state_.contains(node.as<State>()->name)) return state_.at(node.as<State>()->name);
  try {
    return ir::evaluate(node, operands, bindings_);
  } catch (const Error& error) {
    if (node.is<Loop>()) throw;  // It names the operation within the body.
    fail_at(graph_, node.origin, error.what());
  }
}

Results Interpreter::finish() {
  while (!done()) step();
  Results results{.state = state_};
  std::map<NodeId, Array> inputs = inputs_;
  for (const auto& [target, value] : graph_.writes) {
    const auto* state = graph_[target].as<State>();
    (state != nullptr ? results.state[state->name] : inputs.at(target)) = values_[value];
  }
  for (const NodeId input : graph_.inputs) results.inputs.push_back(inputs.at(input));
  for (const Output& output : graph_.outputs) results.outputs.push_back(values_[output.value]);
  return results;
}

std::vector<Array> interpret(const Graph& graph, std::vector<Array>& inputs, StateValues& state) {
  Results results = Interpreter(graph, inputs, state).finish();
  inputs = std::move(results.inputs);
  state = std::move(results.state);
  return std::move(results.outputs);
}

std::vector<Array> interpret(const Graph& graph, std::vector<Array> inputs) {
  StateValues state;
  return interpret(graph, inputs, state);
}

Scalar first_element(const Array& array) {
  Array first{array.dtype, {}, array.bytes.slice(0, static_cast<size_t>(byte_size(array.dtype)))};
  const auto convert = [&](DType dtype) { first = reference::pointwise(ScalarOp::convert, dtype, {first}); };
  if (is_half(first.dtype)) convert(DType::f32);
  convert(is_float(first.dtype) ? DType::f64 : DType::i64);
  if (first.dtype == DType::f64) return {.real = first.elements<double>()[0]};
  return {.integer = first.elements<int64_t>()[0]};
}

}  // namespace wootz::ir
