#include "compiler/ops/math.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/half.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/shape.hpp"

namespace wootz::ops {
namespace {

// Sums and products of bool are "or" and "and".
ScalarOp for_dtype(ScalarOp op, DType dtype) {
  if (dtype != DType::boolean) return op;
  if (op == ScalarOp::add) return ScalarOp::max;
  return op == ScalarOp::mul ? ScalarOp::min : op;
}

// Where a remainder from truncating division has the wrong sign for division that rounds down.
Value rounded_up(Value rest, Value divisor) {
  const Value zero = like(rest, 0);
  const Value signs_differ = pointwise(ScalarOp::ne, {rest < zero, divisor < zero});
  return pointwise(ScalarOp::bit_and, {pointwise(ScalarOp::ne, {rest, zero}), signs_differ});
}

Value element_count(Value x, const std::vector<int>& axes, const Type& type) {
  Size count = 1;
  for (const int axis : axes) count = count * x.extent(axis);
  if (count.is_static()) return x.builder().fill_integer(type, count.value());
  return convert(x.builder().fill_size(type.shape, count), type.dtype);
}

}  // namespace

Value convert(Value x, DType dtype) {
  if (x.dtype() == dtype) return x;
  if (!converts_directly(x.dtype(), dtype)) x = convert(x, DType::f32);
  return x.builder().add(Pointwise{ScalarOp::convert}, {x}, {dtype, x.shape()});
}

Value widen(Value x) { return convert(x, wide_dtype(x.dtype())); }

Value like(Value x, double value) { return x.builder().fill(x.type(), value); }

Value pointwise(ScalarOp op, std::vector<Value> operands) {
  invariant(std::ssize(operands) == info(op).arity && op != ScalarOp::convert,
            "the operands fit the operation");
  const DType dtype = operands.back().dtype();
  op = for_dtype(op, dtype);
  const ScalarOpInfo& about = info(op);
  for (size_t i = 0; i < operands.size(); ++i) {
    const DType expected = op == ScalarOp::select && i == 0 ? DType::boolean : dtype;
    require(operands[i].dtype() == expected, "{} got {} where it needs {}", about.name, operands[i].dtype(),
            expected);
    if (about.domain != Domain::any) operands[i] = widen(operands[i]);
  }
  operands = broadcast_together(std::move(operands));
  const Value last = operands.back();
  require(contains(about.domain, last.dtype()), "{} is not defined for {}", about.name, dtype);
  if (about.compares()) return last.builder().add(Pointwise{op}, operands, {DType::boolean, last.shape()});
  return convert(last.builder().add(Pointwise{op}, operands, last.type()), dtype);
}

Value floor_divide(Value a, Value b) {
  const DType dtype = a.dtype();
  a = widen(a);
  b = widen(b);
  const Value rest = pointwise(ScalarOp::fmod, {a, b});
  const Value correction = convert(rounded_up(rest, b), a.dtype());
  if (!is_float(dtype)) return a / b - correction;

  // floor(a / b) is wrong where the division rounds up to a whole number, so divide an exact multiple
  // instead.
  const Value quotient = (a - rest) / b - correction;
  const Value below = pointwise(ScalarOp::floor, {quotient});
  const Value nearest = select(like(below, 0.5) < quotient - below, below + 1, below);
  const Value plain = a / b;
  const Value signed_zero = minimum(maximum(plain, like(plain, -1)), like(plain, 1)) * 0;
  const Value result = select(equals(quotient, 0), signed_zero, nearest);
  return convert(select(equals(b, 0), plain, result), dtype);
}

Value remainder(Value a, Value b) {
  const Value divisor = widen(b);
  const Value rest = pointwise(ScalarOp::fmod, {widen(a), divisor});
  return convert(select(rounded_up(rest, divisor), rest + divisor, rest), a.dtype());
}

Value reduce(ScalarOp op, Value x, const std::vector<int>& axes, bool keep_axes) {
  std::vector<bool> reduced(x.rank());
  for (const int axis : axes) {
    require(!reduced[x.axis(axis)], "a reduction names axis {} twice", axis);
    reduced[x.axis(axis)] = true;
  }
  if (axes.empty()) return x;

  std::vector<int> order;
  Shape kept;
  Shape with_ones = x.shape();
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (reduced[axis]) continue;
    order.push_back(axis);
    kept.push_back(x.shape()[axis]);
  }
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!reduced[axis]) continue;
    order.push_back(axis);
    with_ones[axis] = 1;
  }
  const Value source = permute(widen(x), order);
  const Reduce reduction{for_dtype(op, x.dtype()), static_cast<int>(axes.size())};
  const Value result = convert(x.builder().add(reduction, {source}, {source.dtype(), kept}), x.dtype());
  return keep_axes ? reshape(result, with_ones) : result;
}

Value reduce_all(ScalarOp op, Value x) { return reduce(op, x, all_axes(x.rank()), false); }

Value mean(Value x, const std::vector<int>& axes, bool keep_axes) {
  require(is_float(x.dtype()), "mean needs floating-point input, not {}", x.dtype());
  const Value sum = reduce(ScalarOp::add, widen(x), axes, keep_axes);
  return convert(sum / element_count(x, axes, sum.type()), x.dtype());
}

Value variance(Value x, const std::vector<int>& axes, double correction, bool keep_axes) {
  const Value wide = convert(x, accumulation_dtype(x.dtype()));
  const Value deviation = wide - mean(wide, axes, true);
  const Value sum = reduce(ScalarOp::add, deviation * deviation, axes, keep_axes);
  const Value count = element_count(x, axes, sum.type()) + -correction;
  return convert(sum / maximum(count, like(count, 0)), x.dtype());
}

Value arg_reduce(ScalarOp op, Value x, int axis, bool keep_axis) {
  Builder& builder = x.builder();
  x = widen(x);
  const Size& extent = x.extent(axis);
  builder.guard(less(0, extent), fmt::format("0 < {} (an empty axis has no {})", extent, info(op).name));
  Value wins = equals(x, reduce(op, x, {axis}, true));
  if (is_float(x.dtype())) wins = wins | is_nan(x);
  Shape along(x.rank(), 1);
  along[x.axis(axis)] = extent;
  const Value positions =
      select(wins, builder.iota(along), builder.fill_integer({DType::i64, {}}, INT64_MAX));
  return reduce(ScalarOp::min, positions, {axis}, keep_axis);
}

Value scan(ScalarOp op, Value x, int axis) {
  const bool rounds = op == ScalarOp::add || op == ScalarOp::mul;
  const Value source = transpose(rounds ? convert(x, accumulation_dtype(x.dtype())) : widen(x), axis, -1);
  const Value result = x.builder().add(Scan{for_dtype(op, x.dtype())}, {source}, source.type());
  return convert(transpose(result, axis, -1), x.dtype());
}

Value sorted_positions(Value keys, const Size& count, bool descending) {
  Shape shape = keys.shape();
  require(!shape.empty(), "a tensor of rank 0 has no axis to sort");
  shape.back() = count;
  return keys.builder().add(Sort{descending}, {widen(keys)}, {DType::i64, shape});
}

Value ranked_positions(Value keys, Value ranks) {
  Shape shape = keys.shape();
  shape.back() = ranks.extent(-1);
  return keys.builder().add(Sort{}, {widen(keys), broadcast_to(ranks, shape)}, {DType::i64, shape});
}

}  // namespace wootz::ops
