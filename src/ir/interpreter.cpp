#include "ir/interpreter.hpp"

#include <cmath>
#include <numeric>

#include "base/error.hpp"
#include "ir/input_symbols.hpp"
#include "ir/reference/contraction.hpp"
#include "ir/reference/movement.hpp"
#include "ir/reference/scalar.hpp"

namespace wootz::ir {
namespace {

// What Undefined holds, so that reading it shows.
constexpr Scalar poison{.integer = 0x5a5a5a5a5a5a5a5a, .real = NAN};

reference::Extents evaluate(const Shape& shape, const std::vector<Binding>& bindings) {
  reference::Extents extents;
  extents.reserve(shape.size());
  for (const Size& size : shape) extents.push_back(evaluate(size, bindings));
  return extents;
}

// Evaluates the sizes in a primitive and hands it to its definition.
class Evaluator {
 public:
  Evaluator(const Type& type, const std::vector<Array>& operands, const std::vector<Binding>& bindings)
      : dtype_(type.dtype),
        shape_(evaluate(type.shape, bindings)),
        operands_(operands),
        bindings_(bindings) {}

  Array operator()(const Input& op) const {
    fail("input '{}' has no value outside a call", escaped(op.name));
  }
  Array operator()(const Constant& op) const { return op.data; }
  Array operator()(const State& op) const { return op.initial; }
  Array operator()(const Undefined& /*op*/) const { return fill(poison); }
  Array operator()(const Fill& op) const { return fill(op.value); }
  Array operator()(const FillSize& op) const { return fill({.integer = evaluate(op.value, bindings_)}); }
  Array operator()(const Iota& /*op*/) const {
    Array result = Array::allocate(dtype_, shape_);
    const std::span<int64_t> elements = result.mutable_elements<int64_t>();
    std::iota(elements.begin(), elements.end(), int64_t{0});
    return result;
  }
  Array operator()(const View& op) const { return reference::view(operands_[0], shape_, layout(op.access)); }
  Array operator()(const Gather& op) const {
    return reference::gather(operands_[0], shape_, layout(op.access), indices(op.indexed));
  }
  Array operator()(const Update& op) const {
    return reference::update(operands_[0], operands_[1], layout(op.access), indices(op.indexed),
                             op.accumulates);
  }
  Array operator()(const Concat& op) const { return reference::concat(operands_, shape_, op.axis); }
  Array operator()(const Pad& op) const {
    return reference::pad(operands_[0], shape_, evaluate(op.before, bindings_),
                          reference::literal(dtype_, op.value));
  }
  Array operator()(const Pointwise& op) const { return reference::pointwise(op.op, dtype_, operands_); }
  Array operator()(const Reduce& op) const { return reference::reduce(op.op, operands_[0], op.axes); }
  Array operator()(const Scan& op) const { return reference::scan(op.op, operands_[0]); }
  Array operator()(const Matmul& op) const {
    return reference::matmul(op, shape_, operands_[0], operands_[1]);
  }
  Array operator()(const Conv& op) const { return reference::conv(op, shape_, operands_[0], operands_[1]); }
  Array operator()(const Attention& op) const { return reference::attention(op, shape_, operands_); }

 private:
  Array fill(Scalar value) const { return reference::fill(reference::literal(dtype_, value), shape_); }

  reference::Layout layout(const Access& access) const {
    return {evaluate(access.strides, bindings_), evaluate(access.offset, bindings_)};
  }

  // The indices are the last operands.
  std::vector<reference::Index> indices(const std::vector<IndexedAxis>& axes) const {
    std::vector<reference::Index> result;
    result.reserve(axes.size());
    size_t operand = operands_.size() - axes.size();
    for (const IndexedAxis& axis : axes) {
      result.push_back({operands_[operand++], evaluate(axis.extent, bindings_),
                        evaluate(axis.stride, bindings_), axis.wraps});
    }
    return result;
  }

  DType dtype_;
  reference::Extents shape_;
  const std::vector<Array>& operands_;
  const std::vector<Binding>& bindings_;
};

Type type_of(const Array& array) { return {array.dtype, Shape(array.shape.begin(), array.shape.end())}; }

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
  for (const auto& [form, range, input, axis] : input_symbols(graph)) {
    const int64_t value = (inputs[input].shape[axis] - form.offset) / form.scale;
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
  return std::visit(Evaluator(node.type, operands, bindings), node.op);
}

std::vector<Array> interpret(const Graph& graph, std::vector<Array>& inputs, StateValues& state) {
  const std::vector<Binding> bindings = bind(graph, inputs);
  for (const Guard& guard : graph.guards) {
    if (evaluate(guard.condition, bindings) != 0) continue;
    fail_at(graph, guard.origin, fmt::format("the inputs break the condition {}", escaped(guard.text)));
  }

  std::vector<Array> values(graph.size());
  std::map<NodeId, Array*> input_of;
  for (size_t i = 0; i < inputs.size(); ++i) input_of[graph.inputs[i]] = &inputs[i];
  std::vector<uint32_t> uses_left = count_uses(graph);

  for (const NodeId id : graph.forwards()) {
    const Node& node = graph[id];
    std::vector<Array> operands;
    operands.reserve(node.operands.size());
    for (const NodeId operand : node.operands) {
      operands.push_back(--uses_left[operand] == 0 ? std::move(values[operand]) : values[operand]);
    }
    try {
      if (node.is<Input>()) {
        values[id] = *input_of.at(id);
      } else if (node.is<State>() && state.contains(node.as<State>()->name)) {
        values[id] = state.at(node.as<State>()->name);
      } else {
        values[id] = evaluate(node, operands, bindings);
      }
    } catch (const Error& error) {
      fail_at(graph, node.origin, error.what());
    }
    if (uses_left[id] == 0) values[id] = {};
  }

  for (const auto& [target, value] : graph.writes) {
    (graph[target].is<Input>() ? *input_of.at(target) : state[graph[target].as<State>()->name]) =
        values[value];
  }
  std::vector<Array> outputs;
  outputs.reserve(graph.outputs.size());
  for (const Output& output : graph.outputs) outputs.push_back(values[output.value]);
  return outputs;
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
