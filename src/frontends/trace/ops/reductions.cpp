#include "compiler/ops/math.hpp"
#include "compiler/ops/nn.hpp"
#include "frontends/trace/recorder.hpp"

namespace wootz {

using namespace trace;

namespace {

using ops::Value;
using Op = ir::ScalarOp;

// The settings of a reduction: its axes as bits, whether it keeps them, and one more for it to use.
Tensor reduction(const Operation& operation, const Tensor& x, Dims axes, bool keep_axes, SourceLine line,
                 int64_t extra = 0) {
  const auto rank = std::ssize(check_usable(x, line).shape);
  uint64_t bits = axes.empty() ? UINT64_MAX : 0;
  for (const int64_t axis : axes) {
    const uint64_t bit = uint64_t{1} << axis_of(axis, rank, x, line);
    if ((bits & bit) != 0) fail_at(line, "{} of {}: the axes {} repeat", operation.name, x, dims_text(axes));
    bits |= bit;
  }
  return apply(operation, {&x}, {static_cast<int64_t>(bits), keep_axes ? 1 : 0, extra}, line);
}

std::vector<int> axes_of(const Application& a) {
  std::vector<int> axes;
  for (int axis = 0; axis < a[0].rank(); ++axis) {
    if ((a.settings[0] >> axis & 1) != 0) axes.push_back(axis);
  }
  return axes;
}

bool keeps_axes(const Application& a) { return a.settings[1] != 0; }

// The settings of one along a single axis: that axis, and whether it is kept.
Tensor along(const Operation& operation, const Tensor& x, int64_t axis, bool keep_axis, SourceLine line) {
  const size_t from_start = axis_of(axis, std::ssize(check_usable(x, line).shape), x, line);
  return apply(operation, {&x}, {static_cast<int64_t>(from_start), keep_axis ? 1 : 0}, line);
}

int only_axis(const Application& a) { return static_cast<int>(a.settings[0]); }

void require_elements(Value x, int axis) {
  require(x.extent(axis) != 0, "axis {} is empty, and so has no largest or smallest element", axis);
}

Value accumulable(Value x) { return is_float(x.dtype()) ? x : ops::convert(x, DType::i64); }

template <Op op>
Value accumulate(const Application& a) {
  return ops::reduce(op, accumulable(a[0]), axes_of(a), keeps_axes(a));
}

template <Op op>
Value extreme(const Application& a) {
  for (const int axis : axes_of(a)) require_elements(a[0], axis);
  return ops::reduce(op, a[0], axes_of(a), keeps_axes(a));
}

template <Op op>
Value truth(const Application& a) {
  return ops::reduce(op, ops::convert(a[0], DType::boolean), axes_of(a), keeps_axes(a));
}

Value lower_mean(const Application& a) { return ops::mean(a[0], axes_of(a), keeps_axes(a)); }

Value lower_variance(const Application& a) {
  return ops::variance(a[0], axes_of(a), static_cast<double>(a.settings[2]), keeps_axes(a));
}

template <Op op>
Value position(const Application& a) {
  require_elements(a[0], only_axis(a));
  return ops::arg_reduce(op, a[0], only_axis(a), keeps_axes(a));
}

template <Op op>
Value running(const Application& a) {
  return ops::scan(op, accumulable(a[0]), only_axis(a));
}

template <Value (*function)(Value, int)>
Value normalised(const Application& a) {
  return function(a[0], only_axis(a));
}

}  // namespace

Tensor sum(const Tensor& x, Dims axes, bool keep_axes, SourceLine line) {
  return reduction({"sum", accumulate<Op::add>}, x, axes, keep_axes, line);
}

Tensor prod(const Tensor& x, Dims axes, bool keep_axes, SourceLine line) {
  return reduction({"prod", accumulate<Op::mul>}, x, axes, keep_axes, line);
}

Tensor mean(const Tensor& x, Dims axes, bool keep_axes, SourceLine line) {
  return reduction({"mean", lower_mean}, x, axes, keep_axes, line);
}

Tensor amax(const Tensor& x, Dims axes, bool keep_axes, SourceLine line) {
  return reduction({"amax", extreme<Op::max>}, x, axes, keep_axes, line);
}

Tensor amin(const Tensor& x, Dims axes, bool keep_axes, SourceLine line) {
  return reduction({"amin", extreme<Op::min>}, x, axes, keep_axes, line);
}

Tensor any(const Tensor& x, Dims axes, bool keep_axes, SourceLine line) {
  return reduction({"any", truth<Op::max>}, x, axes, keep_axes, line);
}

Tensor all(const Tensor& x, Dims axes, bool keep_axes, SourceLine line) {
  return reduction({"all", truth<Op::min>}, x, axes, keep_axes, line);
}

Tensor variance(const Tensor& x, Dims axes, bool keep_axes, int64_t correction, SourceLine line) {
  return reduction({"variance", lower_variance}, x, axes, keep_axes, line, correction);
}

Tensor argmax(const Tensor& x, int64_t axis, bool keep_axis, SourceLine line) {
  return along({"argmax", position<Op::max>}, x, axis, keep_axis, line);
}

Tensor argmin(const Tensor& x, int64_t axis, bool keep_axis, SourceLine line) {
  return along({"argmin", position<Op::min>}, x, axis, keep_axis, line);
}

Tensor cumsum(const Tensor& x, int64_t axis, SourceLine line) {
  return along({"cumsum", running<Op::add>}, x, axis, true, line);
}

Tensor cumprod(const Tensor& x, int64_t axis, SourceLine line) {
  return along({"cumprod", running<Op::mul>}, x, axis, true, line);
}

Tensor softmax(const Tensor& x, int64_t axis, SourceLine line) {
  return along({"softmax", normalised<ops::softmax>}, x, axis, true, line);
}

Tensor log_softmax(const Tensor& x, int64_t axis, SourceLine line) {
  return along({"log_softmax", normalised<ops::log_softmax>}, x, axis, true, line);
}

}  // namespace wootz
