#include "compiler/ops/vectorize.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/joined.hpp"
#include "compiler/ir/node_traits.hpp"
#include "compiler/ir/scalar.hpp"
#include "compiler/ops/assertion.hpp"
#include "compiler/ops/generator.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/scan_loop.hpp"
#include "compiler/ops/shape.hpp"

namespace wootz::ops {
namespace {

Values operands_of(Value x) {
  Values operands;
  for (size_t i = 0; i < x.node().operands.size(); ++i) operands.push_back(x.operand(i));
  return operands;
}

Shape without_first(const Shape& shape) { return {shape.begin() + 1, shape.end()}; }

Shape with_first_scaled(Shape shape, const Size& factor) {
  shape[0] = shape[0] * factor;
  return shape;
}

template <class Addressing>
Addressing with_batch_stride(Addressing op, const Size& stride) {
  op.access.strides.insert(op.access.strides.begin(), stride);
  return op;
}

}  // namespace

Value Vectorizer::stand_in(Value batch) {
  batch.builder().guard_equal(batch.extent(0), count_, "the sizes of the axes that vmap maps over");
  // A check interprets dead nodes too, so they get a real slice, in a node that no view can see through.
  const Value element = count_ == 0 ? batch.builder().undefined({batch.dtype(), without_first(batch.shape())})
                                    : copy(pick(batch, 0, 0));
  batches_.emplace(element.id(), reshape(batch, joined({count_}, element.shape())));
  if (next_ == no_node) next_ = element.id();
  return element;
}

Value Vectorizer::batch_of(Value element) {
  Builder& builder = element.builder();
  const Origin outer = builder.origin();
  // A new node marks the end, since an assertion may come after the result.
  const NodeId end = builder.undefined({DType::u8}).id();
  for (; next_ != no_node && next_ < end; ++next_) {
    const Value x(builder, next_);
    require(!draws(x.node()),
            "the mapped function draws random numbers; draw them outside, and pass them in");
    if (std::ranges::none_of(operands_of(x), [&](Value operand) { return varies(operand); })) continue;
    require(!x.node().is<Measure>(),
            "a size depends on what vmap maps over; move it out of the mapped function");
    builder.set_origin(x.node().origin);
    if (x.node().is<Assert>()) {
      assert_of_each(x);
    } else {
      batches_.emplace(x.id(), vectorized(x));
    }
    // The work on stand-ins must be left dead, and for an empty batch they have no values.
    if (has_effect(x.node())) builder.withdraw_assertions(x);
  }
  builder.set_origin(outer);
  return stacked(element);
}

Value Vectorizer::stacked(Value x) const {
  return varies(x) ? batches_.at(x.id()) : broadcast_to(x, joined({count_}, x.shape()));
}

// A failure reports the largest subject among the slices that fail.
void Vectorizer::assert_of_each(Value assertion) const {
  const Value holds = stacked(assertion.operand(0));
  std::optional<Value> subject;
  if (assertion.node().operands.size() > 1) {
    const Value each = stacked(assertion.operand(1));
    const Value lowest = holds.builder().add(Fill{identity_of(ScalarOp::max, each.dtype())}, {}, each.type());
    subject = reduce(ScalarOp::max, select(holds, lowest, each), {0}, false);
  }
  add_assertion(reduce(ScalarOp::min, holds, {0}, false), subject, assertion.node().as<Assert>()->message);
}

Value Vectorizer::vectorized(Value x) const {
  const Node& node = x.node();
  const Type type{x.dtype(), joined({count_}, x.shape())};
  const Value first = x.operand(0);
  const auto as_it_is = [&](Value operand) { return varies(operand) ? stacked(operand) : operand; };
  if (const auto* op = node.as<Matmul>(); op != nullptr && !op->packed)
    return matmul(as_it_is(first), as_it_is(x.operand(1)));

  Values operands;
  for (const Value operand : operands_of(x)) operands.push_back(stacked(operand));
  const auto add = [&](Op op) { return x.builder().add(std::move(op), operands, type); };
  const Size stride = product(first.shape());
  if (traits_of(node.op).takes_batches) return add(node.op);
  if (const auto* op = node.as<View>()) return add(with_batch_stride(*op, stride));
  if (const auto* op = node.as<Update>()) return add(with_batch_stride(*op, stride));
  if (const auto* op = node.as<Gather>()) {
    operands[0] = as_it_is(first);
    return add(with_batch_stride(*op, varies(first) ? stride : 0));
  }
  if (const auto* op = node.as<Concat>()) return add(Concat{op->axis + 1});
  if (const auto* op = node.as<Pad>())
    return add(Pad{joined({0}, op->before), joined({0}, op->after), op->value});

  // These have a batch of their own, which takes in the new one.
  const bool shares_weights = node.is<Conv>() && !varies(x.operand(1));
  const auto* attention = node.as<Attention>();
  if (!shares_weights && (attention == nullptr || attention->ranged)) return one_by_one(x);
  for (Value& operand : operands)
    operand = reshape(operand, with_first_scaled(without_first(operand.shape()), count_));
  if (shares_weights) operands[1] = x.operand(1);
  return reshape(x.builder().add(node.op, operands, {x.dtype(), with_first_scaled(x.shape(), count_)}),
                 type.shape);
}

Value Vectorizer::one_by_one(Value x) const {
  const Values operands = operands_of(x);
  ScanLoop loop{.length = count_, .results = {x.type()}};
  for (const Value operand : operands) {
    if (varies(operand)) {
      loop.sequences.push_back(stacked(operand));
    } else {
      loop.captured.push_back(operand);
    }
  }
  return scan_loop(x.builder(), loop, [&](Builder& body, const Values& given) {
    auto slice = given.begin();
    auto captured = slice + std::ssize(loop.sequences);
    Values inner;
    for (const Value operand : operands) inner.push_back(varies(operand) ? *slice++ : *captured++);
    return Values{body.add(x.node().op, inner, x.type())};
  })[0];
}

}  // namespace wootz::ops
