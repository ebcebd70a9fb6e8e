#include <algorithm>
#include <bit>

#include "base/dtype.hpp"
#include "compiler/ir/scalar.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/trace/number.hpp"
#include "frontends/trace/recorder.hpp"

namespace wootz {

using namespace trace;

namespace {

using ops::Value;

int64_t axis_from_start(const Tensor& x, int64_t axis, SourceLine line) {
  return static_cast<int64_t>(axis_of(axis, std::ssize(check_usable(x, line).shape), x, line));
}

std::vector<const Tensor*> followed_by(std::vector<const Tensor*> operands, const std::vector<Tensor>& more) {
  for (const Tensor& tensor : more) operands.push_back(&tensor);
  return operands;
}

// In all of these the first attribute is the axis, and the indices are the last operands.
int axis_attribute(const Application& a) { return static_cast<int>(a.attributes[0]); }

ops::Selection by_index(const Application& a, ptrdiff_t first_index) {
  return ops::select_by_index(a[0], axis_attribute(a), {a.operands.begin() + first_index, a.operands.end()},
                              true);
}

ops::Selection along_axis(const Application& a) {
  return ops::select_along_axis(a[0], axis_attribute(a), a.operands.back());
}

template <bool accumulates>
Value lower_put(const Application& a) {
  return ops::scatter(a[0], by_index(a, 2), a[1], accumulates);
}

template <bool accumulates>
Value lower_scatter(const Application& a) {
  return ops::scatter(a[0], along_axis(a), a[1], accumulates);
}

Value lower_pad(const Application& a) {
  const auto after = a.sizes.begin() + a[0].rank();
  return ops::pad(a[0], {a.sizes.begin(), after}, {after, a.sizes.end()},
                  ir::make_scalar(a[0].dtype(), std::bit_cast<double>(a.attributes[0])));
}

void write_indexed(const Operation& operation, const Tensor& x, const std::vector<Tensor>& indices,
                   const Operand& values, int64_t axis) {
  const SourceLine line = values.line;
  const Tensor source = tensor_beside(values, x);
  check_no_overflow(values, x.dtype());
  fused(line, [&] {
    assign(x,
           apply(operation, followed_by({&x, &source}, indices), {axis_from_start(x, axis, line)}, {}, line),
           line);
    return Tensor();
  });
}

}  // namespace

Tensor concat(const std::vector<Tensor>& parts, int64_t axis, SourceLine line) {
  if (parts.empty()) fail_at(line, "there are no tensors to join");
  return apply({"concat", [](const Application& a) { return ops::concat(a.operands, axis_attribute(a)); }},
               followed_by({}, parts), {axis_from_start(parts[0], axis, line)}, {}, line);
}

Tensor stack(const std::vector<Tensor>& parts, int64_t axis, SourceLine line) {
  std::vector<Tensor> layers;
  for (const Tensor& part : parts) layers.push_back(part.unsqueeze(axis, line));
  return concat(layers, axis, line);
}

Tensor pad(const Tensor& x, Dims before, Dims after, double value, SourceLine line) {
  const size_t rank = check_usable(x, line).shape.size();
  if (before.size() != rank || after.size() != rank) {
    fail_at(line, "pad of {} needs an amount for each axis, but got {} and {}", x, dims_text(before),
            dims_text(after));
  }
  std::vector<int64_t> amounts(before.begin(), before.end());
  amounts.insert(amounts.end(), after.begin(), after.end());
  if (std::ranges::any_of(amounts, [](int64_t amount) { return amount < 0; }))
    fail_at(line, "cannot pad {} by {} and {}: an amount is negative; crop with slice()", x,
            dims_text(before), dims_text(after));
  if (!is_float(x.dtype()) && static_cast<double>(ir::make_scalar(x.dtype(), value).integer) != value)
    fail_at(line, "cannot pad {} with {}, which its dtype cannot hold", x, value);
  check_no_overflow({value, line}, x.dtype());
  const Tensor* operands[] = {&x};
  return apply({"pad", lower_pad}, operands, {std::bit_cast<int64_t>(value)}, amounts, line);
}

Tensor take(const Tensor& x, const std::vector<Tensor>& indices, int64_t axis, SourceLine line) {
  return apply({"take", [](const Application& a) { return ops::gather(a[0], by_index(a, 1)); }},
               followed_by({&x}, indices), {axis_from_start(x, axis, line)}, {}, line);
}

Tensor gather(const Tensor& x, int64_t axis, const Tensor& indices, SourceLine line) {
  return apply({"gather", [](const Application& a) { return ops::gather(a[0], along_axis(a)); }},
               {&x, &indices}, {axis_from_start(x, axis, line)}, line);
}

void put(const Tensor& x, const std::vector<Tensor>& indices, const Operand& values, int64_t axis) {
  write_indexed({"put", lower_put<false>}, x, indices, values, axis);
}

void put_add(const Tensor& x, const std::vector<Tensor>& indices, const Operand& values, int64_t axis) {
  write_indexed({"put_add", lower_put<true>}, x, indices, values, axis);
}

void scatter(const Tensor& x, int64_t axis, const Tensor& indices, const Operand& values) {
  write_indexed({"scatter", lower_scatter<false>}, x, {indices}, values, axis);
}

void scatter_add(const Tensor& x, int64_t axis, const Tensor& indices, const Operand& values) {
  write_indexed({"scatter_add", lower_scatter<true>}, x, {indices}, values, axis);
}

}  // namespace wootz
