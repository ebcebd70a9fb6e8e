#include "compiler/ir/interpreter.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.hpp"
#include "compiler/ir/assertion.hpp"
#include "compiler/ir/input_symbols.hpp"
#include "compiler/ir/loop.hpp"
#include "compiler/ir/reference/blocks.hpp"
#include "compiler/ir/reference/contraction.hpp"
#include "compiler/ir/reference/movement.hpp"
#include "compiler/ir/reference/order.hpp"
#include "compiler/ir/reference/scalar.hpp"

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
  Array operator()(const BlockMatmul& op) const { return reference::block_matmul(op, shape_, operands_); }
  Array operator()(const BlockRows& op) const {
    return reference::block_rows(op, shape_, operands_[0], operands_[1]);
  }
  Array operator()(const CachedAttention& op) const {
    return reference::cached_attention(op, operands_, shape_);
  }

  Array operator()(const Sort& op) const {
    return reference::sorted_positions(operands_[0], shape_, op.descending);
  }
  Array operator()(const Measure& /*op*/) const { return operands_[0]; }

  Array operator()(const Reinterpret& op) const {
    Array result = Array::allocate(dtype_, shape_);
    const int64_t offset = evaluate(op.offset, bindings_);
    const Bytes& source = operands_[0].bytes;
    require(offset >= 0 && offset + result.bytes.size() <= source.size(),
            "its bytes are outside its operand");
    std::copy_n(source.data() + offset, result.bytes.size(), result.bytes.mutable_data());
    return result;
  }

  Array operator()(const Loop& op) const {
    std::vector<Array> inputs(operands_.begin() + 1, operands_.end());
    for (Array again = operands_[0]; first_element(again).integer != 0;) {
      StateValues none;
      again = interpret(*op.body, inputs, none)[0];
    }
    Array result = fill({});
    const std::vector<Size> offsets = carried_offsets(op);
    for (int i = 0; i < op.carried; ++i) {
      const Bytes& carried = inputs[i].bytes;
      std::copy_n(carried.data(), carried.size(),
                  result.bytes.mutable_data() + evaluate(offsets[i], bindings_));
    }
    return result;
  }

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
  return std::visit(Evaluator(node.type, operands, bindings), node.op);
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
    const auto message = node.is<Update>() ? assertion_message(graph_[node.operands[0]]) : std::nullopt;
    fail_at(graph_, node.origin,
            message ? fmt::format("the assertion '{}' fails", escaped(*message)) : error.what());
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
