#include "frontends/onnx/known_values.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "compiler/ir/input_symbols.hpp"
#include "compiler/ir/interpreter.hpp"
#include "compiler/ir/node_traits.hpp"
#include "compiler/ops/control_flow.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/passes/constant_values.hpp"
#include "frontends/onnx/tensor.hpp"

namespace wootz::onnx {
namespace {

using ir::NodeId;
using ir::Size;
using ir::Sizes;

bool is_small(const ir::Type& type) {
  const auto is_short = [](const Size& extent) {
    return extent.is_static() && extent.value() <= KnownValues::most_elements;
  };
  int64_t count = 1;
  return std::ranges::all_of(type.shape, [&](const Size& extent) {
    return is_short(extent) && (count *= extent.value()) <= KnownValues::most_elements;
  });
}

int64_t count_of(const ir::Type& type) { return ir::product(type.shape).value(); }

// In elements, or in arithmetic operations if those are more.
int64_t work_of(const ir::Node& node, const std::vector<Array>& operands) {
  ir::Graph graph;
  ir::Node alone = {node.op, {}, node.type};
  for (const Array& operand : operands) {
    alone.operands.push_back(graph.size());
    graph.nodes.push_back({ir::Fill(), {}, ir::type_of(operand)});
  }
  return std::max(count_of(node.type), ir::flops_of(graph, alone).value());
}

ir::Scalar element_at(const Array& array, int64_t index) {
  const auto size = static_cast<size_t>(byte_size(array.dtype));
  return ir::first_element({array.dtype, {}, array.bytes.slice(index * size, size)});
}

// How many of a node's first operands it only moves the elements of.
size_t moved_operands(const ir::Node& node) {
  if (node.is<ir::View>() || node.is<ir::Gather>()) return 1;
  if (node.is<ir::Concat>()) return node.operands.size();
  return node.is<ir::Update>() && !node.as<ir::Update>()->accumulates ? 2 : 0;
}

// A symbol is never negative, so it is the number plus a shift. The min() keeps that from being multiplied
// out in a product of such sizes, whose terms would overflow.
Size measure_signed(ops::Value number) {
  constexpr int64_t shift = limits::tensor_elements;
  const ops::Value limit = number.builder().fill_integer(number.type(), shift);
  const ops::Value shifted = ops::maximum(ops::minimum(number, limit), -limit) + limit;
  return ir::min(ops::measure(shifted, {0, 2 * shift}) - shift, shift - 1);
}

}  // namespace

const KnownValues::Known& KnownValues::known(NodeId id) {
  while (known_.size() <= id) known_.push_back(follow(static_cast<NodeId>(known_.size())));
  return known_[id];
}

KnownValues::Known KnownValues::follow(NodeId id) {
  const ir::Node& node = builder_.node(id);
  const auto all_operands = [&](const auto& holds) { return std::ranges::all_of(node.operands, holds); };
  if (const auto* measure = node.as<ir::Measure>()) measures_.emplace(symbol_of(*measure).symbol, id);
  Known result;
  result.is_constant =
      passes::could_fold(node) && all_operands([&](NodeId operand) { return known_[operand].is_constant; });
  if (!is_small(node.type) ||
      !all_operands([&](NodeId operand) { return is_small(builder_.node(operand).type); }))
    return result;
  try {
    if (all_operands([&](NodeId operand) { return known_[operand].array.has_value(); }) &&
        result.is_constant) {
      std::vector<Array> operands;
      for (const NodeId operand : node.operands) operands.push_back(*known_[operand].array);
      result.array = ir::evaluate(node, operands);
    } else if (const auto* fill = node.as<ir::FillSize>()) {
      result.elements.assign(count_of(node.type), Formula{fill->value});
    } else if (moved_operands(node) > 0 && passes::could_fold(node)) {
      result.elements = follow_movement(node);
    } else if (node.is<ir::Pointwise>() || node.is<ir::Reduce>()) {
      result.elements = follow_arithmetic(id);
    }
  } catch (const Error&) {
    return {};  // An index is out of range, say. The call reports that, if it comes to this node.
  }
  return result;
}

std::vector<KnownValues::Element> KnownValues::elements(NodeId id) {
  const ir::Type& type = builder_.node(id).type;
  std::vector<Element> all = known_[id].elements;
  for (auto i = std::ssize(all); i < count_of(type); ++i) {
    const std::optional<Array>& array = known_[id].array;
    const std::optional<Formula> formula =
        array ? formula_of(element_at(*array, i), type.dtype) : std::nullopt;
    all.push_back(formula ? Element(*formula) : Place(id, i));
  }
  for (Element& element : all) {
    const Place* place = std::get_if<Place>(&element);
    const auto found = place != nullptr ? measured_.find(*place) : measured_.end();
    if (found != measured_.end()) element = Formula{found->second};
  }
  return all;
}

// The interpreter moves the elements' numbers, which shows where each ends up.
std::vector<KnownValues::Element> KnownValues::follow_movement(const ir::Node& node) {
  std::vector<Element> sources;
  std::vector<Array> operands;
  for (const NodeId operand : node.operands) {
    if (operands.size() >= moved_operands(node)) {
      if (!known_[operand].array) return {};
      operands.push_back(*known_[operand].array);
      continue;
    }
    const Array numbers = Array::allocate(DType::i64, ir::evaluate(builder_.node(operand).type.shape, {}));
    std::iota(numbers.mutable_elements<int64_t>().begin(), numbers.mutable_elements<int64_t>().end(),
              std::ssize(sources));
    operands.push_back(numbers);
    std::ranges::move(elements(operand), std::back_inserter(sources));
  }
  const Array numbers = ir::evaluate({node.op, node.operands, {DType::i64, node.type.shape}}, operands);
  std::vector<Element> moved;
  for (const int64_t number : numbers.elements<int64_t>()) moved.push_back(sources[number]);
  return moved;
}

std::vector<KnownValues::Element> KnownValues::follow_arithmetic(NodeId id) {
  const ir::Node& node = builder_.node(id);
  const DType from = builder_.node(node.operands.back()).type.dtype;
  std::vector<std::vector<Element>> operands;
  for (const NodeId operand : node.operands) operands.push_back(elements(operand));
  if (node.is(ir::ScalarOp::convert) && from == DType::i32 && node.type.dtype == DType::i64)
    return operands[0];

  const auto applied = [&](ir::ScalarOp op, const std::vector<Element>& arguments, int64_t index) -> Element {
    std::vector<Formula> formulas;
    for (const Element& argument : arguments) {
      if (const auto* formula = std::get_if<Formula>(&argument)) formulas.push_back(*formula);
    }
    if (op == ir::ScalarOp::select && std::holds_alternative<Formula>(arguments[0])) {
      const Size& condition = formulas[0].numerator;
      if (condition.is_static() && formulas[0].conditions.empty()) return arguments[condition == 1 ? 1 : 2];
    }
    if (formulas.size() < arguments.size()) return Place(id, index);
    const std::optional<Formula> result = apply_to_formulas(op, from, node.type.dtype, formulas);
    return result ? Element(*result) : Place(id, index);
  };

  std::vector<Element> results;
  const int64_t count = count_of(node.type);
  for (int64_t i = 0; i < count; ++i) {
    if (const auto* reduce = node.as<ir::Reduce>()) {
      const int64_t length = std::ssize(operands[0]) / count;
      if (length == 0) return {};
      Element total = operands[0][i * length];
      for (int64_t k = 1; k < length; ++k)
        total = applied(reduce->op, {total, operands[0][i * length + k]}, i);
      results.push_back(total);
    } else {
      std::vector<Element> arguments;
      for (const std::vector<Element>& operand : operands) arguments.push_back(operand[i]);
      results.push_back(applied(node.as<ir::Pointwise>()->op, arguments, i));
    }
  }
  return results;
}

std::optional<Size> KnownValues::as_size(const Element& element) {
  const auto* formula = std::get_if<Formula>(&element);
  if (formula == nullptr || !formula->is_whole()) return std::nullopt;
  for (const Size& condition : formula->conditions)
    builder_.guard(condition, fmt::format("{} (for the model's arithmetic on sizes to be exact)", condition));
  return formula->numerator;
}

// In order, and with the node itself.
std::vector<NodeId> KnownValues::ancestors(NodeId id) const {
  std::set<NodeId> found = {id};
  for (auto next = found.rbegin(); next != found.rend(); ++next) {
    const ir::OperandIds& operands = builder_.node(*next).operands;
    found.insert(operands.begin(), operands.end());
  }
  return {found.begin(), found.end()};
}

std::optional<Array> KnownValues::constant(ops::Value x) {
  const Known& about = known(x.id());
  if (about.array || !about.is_constant) return about.array;
  std::unordered_map<NodeId, Array> values;
  // A few bytes of a file can ask for any amount of work. What is in proportion to its weights is free.
  int64_t allowed = spare_work_ + (1 << 16);
  for (const NodeId id : ancestors(x.id())) {
    const ir::Node& node = builder_.node(id);
    std::vector<Array> operands;
    for (const NodeId operand : node.operands) operands.push_back(values.at(operand));
    if (node.is<ir::Constant>()) allowed += 16 * count_of(node.type);
    const int64_t work = work_of(node, operands);
    require(work <= allowed, "a constant of {} is too large to compute at compile time", node.type);
    allowed -= work;
    spare_work_ = std::min(spare_work_, allowed);
    values.emplace(id, ir::evaluate(node, operands));
  }
  return values.at(x.id());
}

std::vector<std::optional<Size>> KnownValues::known_sizes(ops::Value x) {
  require(!is_float(x.dtype()), "it needs integers where it has {}", x.type());
  std::vector<std::optional<Size>> sizes;
  if (const std::optional<Array> array = constant(x)) {
    for (int64_t i = 0; i < array->element_count(); ++i) sizes.emplace_back(element_at(*array, i).integer);
    return sizes;
  }
  require(is_small(x.type()), "it takes sizes from {}, which must have a fixed length of at most {}",
          x.type(), most_elements);
  for (const Element& element : elements(x.id())) sizes.push_back(as_size(element));
  return sizes;
}

Sizes KnownValues::sizes(ops::Value x, ir::Range range) {
  Sizes sizes;
  for (const std::optional<Size>& size : known_sizes(x)) {
    if (size) {
      sizes.push_back(*size);
      continue;
    }
    const Element element = elements(x.id())[sizes.size()];
    if (const std::optional<Size> repeated = as_size(element)) {
      sizes.push_back(*repeated);
      continue;
    }
    const Place place = std::get<Place>(element);
    if (const auto found = clamped_.find(place); found != clamped_.end()) {
      sizes.push_back(found->second);
      continue;
    }
    const auto [id, index] = place;
    const ops::Value source(builder_, id);
    const ops::Value number =
        ops::convert(ops::pick(ops::reshape(source, {count_of(source.type())}), 0, index), DType::i64);
    sizes.push_back(range.min < 0 ? measure_signed(number) : ops::measure(number, range));
    (range.min < 0 ? clamped_ : measured_).emplace(place, sizes.back());
  }
  return sizes;
}

ops::Value KnownValues::with_short_sizes(ops::Value x) {
  ir::Shape shape = x.shape();
  for (Size& extent : shape) {
    if (!is_too_long(extent)) continue;
    const auto [entry, is_new] = shortened_.try_emplace(extent);
    if (is_new) entry->second = ops::measure(builder_.fill_size({}, extent), {0, extent.range().max});
    extent = entry->second;
  }
  return shape == x.shape() ? x : ops::view(x, shape, {ir::dense_strides(shape)});
}

ops::Value KnownValues::simplest(ops::Value x, const std::string& name) {
  x = with_short_sizes(x);
  if (x.node().operands.empty() || !is_small(x.type())) return x;
  if (known(x.id()).is_constant) {
    // Evaluating what lies behind a piece of a large constant could cost much, and often.
    if (!known_[x.id()].array && !x.operand(0).node().is<ir::Constant>()) return x;
    if (x.node().operands.size() > 1 && !known_[x.id()].array && !known_[x.operand(1).id()].array) return x;
    return literal(builder_, name, *constant(x));
  }
  const std::vector<Element> all = elements(x.id());
  const auto is_integer = [](const Element& element) {
    return std::holds_alternative<Formula>(element) && std::get<Formula>(element).is_whole();
  };
  // A float that is only read as a float needs no guards.
  if (is_float(x.dtype()) || all.empty() || !std::ranges::all_of(all, is_integer)) return x;
  Sizes sizes;
  for (const Element& element : all) sizes.push_back(*as_size(element));
  if (std::ranges::count(sizes, sizes[0]) == std::ssize(sizes)) {
    return sizes[0].is_static() ? builder_.fill_integer(x.type(), sizes[0].value())
                                : ops::convert(builder_.fill_size(x.shape(), sizes[0]), x.dtype());
  }
  if (!ir::is_static(sizes)) return x;
  const Array array = Array::allocate(DType::i64, ir::evaluate(x.shape(), {}));
  std::ranges::transform(sizes, array.mutable_elements<int64_t>().begin(), &Size::value);
  return ops::convert(builder_.constant(name, array), x.dtype());
}

std::vector<ops::Value> KnownValues::inputs_behind(ops::Value x) {
  std::vector<ops::Value> inputs;
  for (const NodeId id : ancestors(x.id())) {
    if (builder_.node(id).is<ir::Input>()) inputs.emplace_back(builder_, id);
  }
  return inputs;
}

std::optional<ops::Value> KnownValues::measured_for(const Size& size) {
  known(builder_.fill_size({}, 0).id());  // Follows all nodes so far.
  NodeId first = ir::no_node;
  const Ingredients ingredients(size);
  for (const auto& [symbol, range] : ingredients.symbols) {
    if (const auto found = measures_.find(symbol); found != measures_.end())
      first = std::min(first, found->second);
  }
  return first == ir::no_node ? std::nullopt : std::optional(ops::Value(builder_, first));
}

void KnownValues::inherit(ops::Value x, KnownValues& outer, ops::Value source) {
  if (!is_small(x.type())) return;
  known(x.id());
  outer.known(source.id());
  std::vector<Element> all = outer.elements(source.id());
  for (int64_t i = 0; i < std::ssize(all); ++i) {
    if (std::holds_alternative<Place>(all[i])) all[i] = Place(x.id(), i);
  }
  known_[x.id()].elements = std::move(all);
}

}  // namespace wootz::onnx
