// The layers whose arguments need checks or defaults before compiler/ops can take them.

#include <cmath>

#include "compiler/ops/nn.hpp"
#include "compiler/ops/pooling.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/trace/number.hpp"
#include "frontends/trace/ops/record.hpp"
#include "wootz/ops.hpp"

namespace wootz {

using namespace trace;

namespace {

using ops::OptionalValue;
using ops::Value;

OptionalValue shaped(OptionalValue x, const ir::Shape& shape, std::string_view what) {
  return x ? ops::assume_shape(*x, shape, what) : x;
}

// An epsilon is an operand, so that a new value needs no new code.
Tensor epsilon_for(const Tensor& x, double epsilon, SourceLine line) {
  const DType dtype = check_usable(x, line).dtype;
  if (!is_float(dtype)) fail_at(line, "only floats can be normalised, not {}", x);
  return number_for_arithmetic({epsilon, line}, dtype, {.rounds = false});
}

template <bool subtracts_mean>
constexpr auto lower_norm = [](Value x, Value epsilon, OptionalValue weight, OptionalValue bias = {}) {
  const int axes = weight ? weight->rank() : bias ? bias->rank() : 1;
  require(axes >= 1 && axes <= x.rank(), "there are not {} last axes to normalise over", std::max(axes, 1));
  const ir::Shape shape(x.shape().end() - axes, x.shape().end());
  constexpr std::string_view what = "the normalised sizes and those of a weight or bias";
  if (!subtracts_mean) return ops::rms_norm(x, axes, shaped(weight, shape, what), epsilon);
  return ops::layer_norm(x, axes, shaped(weight, shape, what), shaped(bias, shape, what), epsilon);
};

template <auto pool>
Tensor record_pool(const char* name, const Tensor& x, const PoolOptions& options, SourceLine line) {
  const auto lower = [](Value x, Pair window, Pair stride, Pair padding) {
    ops::Slides slides;
    for (const int axis : {0, 1}) {
      require(window[axis] > 0 && stride[axis] > 0, "the window's size and stride must be positive");
      require(padding[axis] >= 0 && padding[axis] <= window[axis] / 2,
              "the padding must be from 0 to half of the window");
      slides.push_back({.extent = window[axis], .stride = stride[axis], .padding = padding[axis]});
    }
    // The pools of compiler/ops need an axis of channels.
    return x.rank() == 2 ? ops::pick(pool(ops::unsqueeze(x, 0), slides), 0, 0) : pool(x, slides);
  };
  return record(name, line, lower, x, options.window, options.stride.value_or(options.window),
                options.padding);
}

Value lower_max_pool(Value x, const ops::Slides& slides) { return ops::max_pool(x, slides, false).values; }

Value lower_avg_pool(Value x, const ops::Slides& slides) {
  require(is_float(x.dtype()), "only floats can be averaged");
  return ops::average_pool(x, slides, {});
}

}  // namespace

Tensor layer_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, double epsilon,
                  SourceLine line) {
  return record("layer_norm", line, lower_norm<true>, x, AnyDType(epsilon_for(x, epsilon, line)),
                Optional{weight}, Optional{bias});
}

Tensor rms_norm(const Tensor& x, const Tensor& weight, double epsilon, SourceLine line) {
  return record("rms_norm", line, lower_norm<false>, x, AnyDType(epsilon_for(x, epsilon, line)),
                Optional{weight});
}

Tensor batch_norm(const Tensor& x, const Tensor& mean, const Tensor& variance, const Tensor& weight,
                  const Tensor& bias, double epsilon, SourceLine line) {
  const auto lower = [](Value x, Value epsilon, Value mean, Value variance, OptionalValue weight,
                        OptionalValue bias) {
    const auto per_channel = [&](OptionalValue value) {
      return shaped(value, {x.extent(1)}, "the channels and the size of a statistic, weight or bias");
    };
    return ops::batch_norm(x, *per_channel(mean), *per_channel(variance), per_channel(weight),
                           per_channel(bias), epsilon);
  };
  return record("batch_norm", line, lower, x, AnyDType(epsilon_for(x, epsilon, line)), mean, variance,
                Optional{weight}, Optional{bias});
}

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias, SourceLine line) {
  const auto lower = [](Value x, Value weight, OptionalValue bias) {
    require(weight.rank() == 2, "the weight must be a matrix");
    return ops::linear(x, weight, shaped(bias, {weight.extent(0)}, "the weight's rows and the bias's size"));
  };
  return record("linear", line, lower, x, weight, Optional{bias});
}

Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvOptions& options,
              SourceLine line) {
  const auto lower = [](Value x, Value weight, OptionalValue bias, Pair stride, Pair padding, Pair dilation,
                        int64_t groups) {
    require(x.rank() == 4 && weight.rank() == 4, "the input and the weight must have four axes");
    const ir::Window window = {.extent = {weight.extent(2).value(), weight.extent(3).value()},
                               .stride = stride,
                               .dilation = dilation,
                               .padding = padding};
    bias = shaped(bias, {weight.extent(0)}, "the filters and the bias's size");
    return ops::conv2d(x, weight, bias, window, groups);
  };
  return record("conv2d", line, lower, x, weight, Optional{bias}, options.stride, options.padding,
                options.dilation, options.groups);
}

Tensor max_pool2d(const Tensor& x, const PoolOptions& options, SourceLine line) {
  return record_pool<lower_max_pool>("max_pool2d", x, options, line);
}

Tensor avg_pool2d(const Tensor& x, const PoolOptions& options, SourceLine line) {
  return record_pool<lower_avg_pool>("avg_pool2d", x, options, line);
}

Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v, const AttentionOptions& options,
                 SourceLine line) {
  const auto lower = [](Value q, Value k, Value v, OptionalValue mask, double scale, bool causal) {
    require(!mask || mask->dtype() == DType::boolean || mask->dtype() == q.dtype(),
            "the mask must be bool, or of the queries' dtype");
    return ops::attention(q, k, v, mask, scale, causal);
  };
  check_usable(q, line);
  const double scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(q.size(-1, line))));
  return record("attention", line, lower, q, k, v, AnyDType(Optional{options.mask}), scale, options.causal);
}

}  // namespace wootz
