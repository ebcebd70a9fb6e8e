#include <bit>
#include <cmath>

#include "compiler/ops/math.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/trace/number.hpp"
#include "frontends/trace/recorder.hpp"

namespace wootz {

using namespace trace;

namespace {

using ops::OptionalValue;
using ops::Value;

// Operands that are undefined are left out, if they come after the first `required`. The first setting then
// has a bit for each one that is there.
Tensor layer(const Operation& operation, std::initializer_list<const Tensor*> operands, size_t required,
             Dims settings, SourceLine line) {
  std::array<const Tensor*, 6> present = {};
  std::array<int64_t, 8> all_settings = {};
  size_t count = 0;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (i >= required && !operands.begin()[i]->defined()) continue;
    present[count++] = operands.begin()[i];
    all_settings[0] |= int64_t{1} << i;
  }
  std::ranges::copy(settings, all_settings.begin() + 1);
  return apply(operation, {present.data(), count},
               std::span<const int64_t>(all_settings).first(settings.size() + 1), {}, line);
}

// An operand that layer() may have left out. It has the dtype of the first.
OptionalValue optional(const Application& a, int index) {
  const auto present = static_cast<uint64_t>(a.settings[0]);
  if ((present >> index & 1) == 0) return std::nullopt;
  const Value value = a[std::popcount(present & ((uint64_t{1} << index) - 1))];
  require(value.dtype() == a[0].dtype(), "the dtypes differ; convert with to()");
  return value;
}

OptionalValue shaped(OptionalValue x, const ir::Shape& shape, std::string_view what) {
  return x ? ops::assume_shape(*x, shape, what) : x;
}

std::array<int64_t, 2> pair_at(const Application& a, size_t index) {
  return {a.settings[index], a.settings[index + 1]};
}

Tensor epsilon_for(const Tensor& x, double epsilon, SourceLine line) {
  const DType dtype = check_usable(x, line).dtype;
  if (!is_float(dtype)) fail_at(line, "only floats can be normalised, not {}", x);
  return number_for_arithmetic({epsilon, line}, dtype, false);
}

// The operands are x, epsilon, weight and bias.
template <bool centres>
Value lower_norm(const Application& a) {
  const OptionalValue weight = optional(a, 2);
  const OptionalValue bias = optional(a, 3);
  const int axes = weight ? weight->rank() : bias ? bias->rank() : 1;
  require(axes >= 1 && axes <= a[0].rank(), "there are not {} last axes to normalise over",
          std::max(axes, 1));
  const ir::Shape shape(a[0].shape().end() - axes, a[0].shape().end());
  constexpr std::string_view what = "the normalised sizes and those of a weight or bias";
  if (!centres) return ops::rms_norm(a[0], axes, shaped(weight, shape, what), a[1]);
  return ops::layer_norm(a[0], axes, shaped(weight, shape, what), shaped(bias, shape, what), a[1]);
}

Value lower_batch_norm(const Application& a) {
  const auto per_channel = [&](int index) {
    return shaped(optional(a, index), {a[0].extent(1)},
                  "the channels and the size of a statistic, weight or bias");
  };
  return ops::batch_norm(a[0], *per_channel(2), *per_channel(3), per_channel(4), per_channel(5), a[1]);
}

Value lower_linear(const Application& a) {
  require(a[1].rank() == 2, "the weight must be a matrix");
  return ops::linear(a[0], a[1],
                     shaped(optional(a, 2), {a[1].extent(0)}, "the weight's rows and the bias's size"));
}

Value lower_conv(const Application& a) {
  require(a[0].rank() == 4 && a[1].rank() == 4, "the input and the weight must have four axes");
  const ir::Window window = {.extent = {a[1].extent(2).value(), a[1].extent(3).value()},
                             .stride = pair_at(a, 1),
                             .dilation = pair_at(a, 5),
                             .padding = pair_at(a, 3)};
  const OptionalValue bias = shaped(optional(a, 2), {a[1].extent(0)}, "the filters and the bias's size");
  return ops::conv2d(a[0], a[1], bias, window, a.settings[7]);
}

ir::Window pool_window(const Application& a) {
  const ir::Window window = {.extent = pair_at(a, 0), .stride = pair_at(a, 2), .padding = pair_at(a, 4)};
  require(window.padding[0] <= window.extent[0] / 2 && window.padding[1] <= window.extent[1] / 2,
          "the padding may be at most half of the window");
  return window;
}

Value lower_max_pool(const Application& a) {
  return ops::pool2d(ir::ScalarOp::max, a[0], pool_window(a), false);
}

Value lower_avg_pool(const Application& a) {
  require(is_float(a[0].dtype()), "only floats can be averaged");
  const ir::Window window = pool_window(a);
  const Value sums = ops::pool2d(ir::ScalarOp::add, ops::widen(a[0]), window, false);
  return ops::convert(sums / ops::like(sums, static_cast<double>(window.extent[0] * window.extent[1])),
                      a[0].dtype());
}

Tensor pool(const Operation& operation, const Tensor& x, const PoolOptions& options, SourceLine line) {
  const auto& [window, given_stride, padding] = options;
  const std::array<int64_t, 2> stride = given_stride.value_or(window);
  return apply(operation, {&x}, {window[0], window[1], stride[0], stride[1], padding[0], padding[1]}, line);
}

Value lower_attention(const Application& a) {
  const OptionalValue mask = a.operands.size() > 3 ? OptionalValue(a[3]) : std::nullopt;
  require(!mask || mask->dtype() == DType::boolean || mask->dtype() == a[0].dtype(),
          "the mask must be bool, or of the queries' dtype");
  return ops::attention(a[0], a[1], a[2], mask, std::bit_cast<double>(a.settings[1]), a.settings[2] != 0);
}

}  // namespace

Tensor layer_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, double epsilon,
                  SourceLine line) {
  const Tensor small = epsilon_for(x, epsilon, line);
  return layer({"layer_norm", lower_norm<true>}, {&x, &small, &weight, &bias}, 2, {}, line);
}

Tensor rms_norm(const Tensor& x, const Tensor& weight, double epsilon, SourceLine line) {
  const Tensor small = epsilon_for(x, epsilon, line);
  return layer({"rms_norm", lower_norm<false>}, {&x, &small, &weight}, 2, {}, line);
}

Tensor batch_norm(const Tensor& x, const Tensor& mean, const Tensor& variance, const Tensor& weight,
                  const Tensor& bias, double epsilon, SourceLine line) {
  const Tensor small = epsilon_for(x, epsilon, line);
  return layer({"batch_norm", lower_batch_norm}, {&x, &small, &mean, &variance, &weight, &bias}, 4, {}, line);
}

Tensor matmul(const Tensor& a, const Tensor& b, SourceLine line) {
  return apply({"matmul", [](const Application& on) { return ops::matmul(on[0], on[1]); }}, {&a, &b}, {},
               line);
}

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias, SourceLine line) {
  return layer({"linear", lower_linear}, {&x, &weight, &bias}, 2, {}, line);
}

Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvOptions& options,
              SourceLine line) {
  const auto& [stride, padding, dilation, groups] = options;
  return layer({"conv2d", lower_conv}, {&x, &weight, &bias}, 2,
               {stride[0], stride[1], padding[0], padding[1], dilation[0], dilation[1], groups}, line);
}

Tensor max_pool2d(const Tensor& x, const PoolOptions& options, SourceLine line) {
  return pool({"max_pool2d", lower_max_pool}, x, options, line);
}

Tensor avg_pool2d(const Tensor& x, const PoolOptions& options, SourceLine line) {
  return pool({"avg_pool2d", lower_avg_pool}, x, options, line);
}

Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v, const AttentionOptions& options,
                 SourceLine line) {
  check_usable(q, line);
  const double scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(q.size(-1, line))));
  return layer({"attention", lower_attention}, {&q, &k, &v, &options.mask}, 3,
               {std::bit_cast<int64_t>(scale), options.causal ? 1 : 0}, line);
}

}  // namespace wootz
