// The reductions that have promotion rules of their own, or that refuse an empty axis.

#include "compiler/ops/math.hpp"
#include "frontends/trace/ops/record.hpp"
#include "wootz/ops.hpp"

namespace wootz {

using namespace trace;

namespace {

using ops::Value;
using Op = ir::ScalarOp;

void require_elements(Value x, int axis) {
  require(x.extent(axis) != 0, "axis {} is empty, and so has no largest or smallest element", axis);
}

Value promoted_for_sum(Value x) { return is_float(x.dtype()) ? x : ops::convert(x, DType::i64); }

template <Op op>
constexpr auto promoted_reduce = [](Value x, const std::vector<int>& axes, bool keep_axes) {
  return ops::reduce(op, promoted_for_sum(x), axes, keep_axes);
};

template <Op op>
constexpr auto nonempty_reduce = [](Value x, const std::vector<int>& axes, bool keep_axes) {
  for (const int axis : axes) require_elements(x, axis);
  return ops::reduce(op, x, axes, keep_axes);
};

template <Op op>
constexpr auto bool_reduce = [](Value x, const std::vector<int>& axes, bool keep_axes) {
  return ops::reduce(op, ops::convert(x, DType::boolean), axes, keep_axes);
};

template <Op op>
constexpr auto nonempty_arg_reduce = [](Value x, int axis, bool keep_axis) {
  require_elements(x, axis);
  return ops::arg_reduce(op, x, axis, keep_axis);
};

template <Op op>
constexpr auto promoted_scan = [](Value x, int axis) { return ops::scan(op, promoted_for_sum(x), axis); };

}  // namespace

Tensor sum(const Tensor& x, Dims axes, bool keep_axes, SourceLine line) {
  return record("sum", line, promoted_reduce<Op::add>, x, Axes{axes}, keep_axes);
}

Tensor prod(const Tensor& x, Dims axes, bool keep_axes, SourceLine line) {
  return record("prod", line, promoted_reduce<Op::mul>, x, Axes{axes}, keep_axes);
}

Tensor amax(const Tensor& x, Dims axes, bool keep_axes, SourceLine line) {
  return record("amax", line, nonempty_reduce<Op::max>, x, Axes{axes}, keep_axes);
}

Tensor amin(const Tensor& x, Dims axes, bool keep_axes, SourceLine line) {
  return record("amin", line, nonempty_reduce<Op::min>, x, Axes{axes}, keep_axes);
}

Tensor any(const Tensor& x, Dims axes, bool keep_axes, SourceLine line) {
  return record("any", line, bool_reduce<Op::max>, x, Axes{axes}, keep_axes);
}

Tensor all(const Tensor& x, Dims axes, bool keep_axes, SourceLine line) {
  return record("all", line, bool_reduce<Op::min>, x, Axes{axes}, keep_axes);
}

Tensor argmax(const Tensor& x, int64_t axis, bool keep_axis, SourceLine line) {
  return record("argmax", line, nonempty_arg_reduce<Op::max>, x, Axis{axis}, keep_axis);
}

Tensor argmin(const Tensor& x, int64_t axis, bool keep_axis, SourceLine line) {
  return record("argmin", line, nonempty_arg_reduce<Op::min>, x, Axis{axis}, keep_axis);
}

Tensor cumsum(const Tensor& x, int64_t axis, SourceLine line) {
  return record("cumsum", line, promoted_scan<Op::add>, x, Axis{axis});
}

Tensor cumprod(const Tensor& x, int64_t axis, SourceLine line) {
  return record("cumprod", line, promoted_scan<Op::mul>, x, Axis{axis});
}

}  // namespace wootz
