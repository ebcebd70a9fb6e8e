#include "compiler/ops/control_flow.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "compiler/ir/loop.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/shape.hpp"

namespace wootz::ops {
namespace {

// A weight is repeated inside the body and not passed to it, so that it is still packed at compile time.
std::optional<Value> repeated_in(Builder& body, Value x) {
  Values views;
  for (; x.node().is<View>(); x = x.operand(0)) views.push_back(x);
  if (!x.node().is<Constant>() && !x.node().is<Fill>()) return std::nullopt;
  Value repeated = body.add(x.node().op, {}, x.type());
  for (auto view = views.rbegin(); view != views.rend(); ++view)
    repeated = body.add(view->node().op, {repeated}, view->type());
  return repeated;
}

}  // namespace

Values loop(Value starts, const Values& carried, const Values& captured, const LoopBody& build) {
  Builder& outer = starts.builder();
  Builder body(outer.shared_provenance());
  body.share_size_names(outer);
  body.set_origin(outer.origin());
  Values operands = {starts};
  const auto pass_in = [&](Value x, std::string_view role) {
    operands.push_back(x);
    return body.input(fmt::format("{}{}", role, operands.size() - 2), x.type());
  };

  Values before;
  for (const Value x : carried) before.push_back(pass_in(x, "carried"));
  // A graph learns sizes only from shapes, so those of the outer graph come as the shape of an empty tensor.
  if (Shape symbols = outer.symbols(); !symbols.empty()) {
    symbols.insert(symbols.begin(), 0);
    pass_in(outer.undefined({DType::u8, symbols}), "sizes");
  }
  Values seen;
  for (const Value x : captured) {
    const std::optional<Value> repeated = repeated_in(body, x);
    seen.push_back(repeated ? *repeated : pass_in(x, "captured"));
  }

  const Iteration after = build(body, before, seen);
  body.set_origin(outer.origin());
  require(after.carried.size() == carried.size(), "a loop takes {} values and gives {}", carried.size(),
          after.carried.size());
  for (size_t i = 0; i < carried.size(); ++i) {
    const Value next =
        assume_shape(after.carried[i], before[i].shape(), "the sizes that a loop or a branch gives");
    if (next != before[i]) body.write(before[i], next);
  }
  body.output("again", after.again);

  const Loop op = {std::make_shared<const Graph>(std::move(body).finish()), static_cast<int>(carried.size())};
  const Sizes offsets = carried_offsets(op);
  const Value all = outer.add(op, operands, {DType::u8, {offsets.back()}});
  Values results;
  for (size_t i = 0; i < carried.size(); ++i)
    results.push_back(reinterpret(all, carried[i].type(), offsets[i]));
  return results;
}

Values branch(Value condition, const std::vector<Type>& results, const Values& captured,
              const Branch& if_true, const Branch& if_false) {
  const auto at_most_once = [&](Value runs, const Values& otherwise, const Branch& build) {
    return loop(runs, otherwise, captured, [&](Builder& body, const Values& /*carried*/, const Values& seen) {
      return Iteration{build(body, seen), body.fill_integer({DType::boolean}, 0)};
    });
  };
  Values nothing;
  for (const Type& type : results) nothing.push_back(condition.builder().fill(type, 0));
  const Values first = at_most_once(condition, nothing, if_true);
  return at_most_once(pointwise(ScalarOp::bit_not, {condition}), first, if_false);
}

Size measure(Value number, std::string name, Range range) {
  Size symbol = Size::symbol(std::move(name), range);
  number.builder().add(Measure{symbol}, {number}, number.type());
  return symbol;
}

Size measure(Value number, Range range) {
  // With only one value, it would be no symbol.
  if (range.min == range.max) range = {0, std::max<int64_t>(range.max, 1)};
  return measure(number, number.builder().new_size_name(), range);
}

}  // namespace wootz::ops
