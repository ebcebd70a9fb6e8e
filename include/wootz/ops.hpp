#pragma once

#include <array>
#include <optional>

#include "wootz/tensor.hpp"

// Operations on tensors, with PyTorch's meaning and layouts. Outside a trace each runs at once; inside one it
// is recorded. Shapes broadcast, but dtypes never convert by themselves: a mismatch throws Error at its line.

// This is the one list of them: Python's functions are generated from it. A declaration that ends in one of
// these macros also tells Wootz's own build how to define it. In your program they expand to nothing.
#ifndef WOOTZ_COMPOSITE
#define WOOTZ_UNARY(...)
#define WOOTZ_BINARY(...)
#define WOOTZ_COMPOSITE(...)
#endif

namespace wootz {

// Element by element.

WOOTZ_API Tensor operator-(const Operand& x);
WOOTZ_API Tensor operator~(const Operand& x);
WOOTZ_API Tensor operator+(const Operand& a, const Operand& b);
WOOTZ_API Tensor operator-(const Operand& a, const Operand& b);
WOOTZ_API Tensor operator*(const Operand& a, const Operand& b);
// For floats. Integers have floor_divide.
WOOTZ_API Tensor operator/(const Operand& a, const Operand& b);
// Has the sign of the divisor, as in Python. That of fmod is the dividend's.
WOOTZ_API Tensor operator%(const Operand& a, const Operand& b);
WOOTZ_API Tensor operator&(const Operand& a, const Operand& b);
WOOTZ_API Tensor operator|(const Operand& a, const Operand& b);
WOOTZ_API Tensor operator^(const Operand& a, const Operand& b);
WOOTZ_API Tensor operator==(const Operand& a, const Operand& b);
WOOTZ_API Tensor operator!=(const Operand& a, const Operand& b);
WOOTZ_API Tensor operator<(const Operand& a, const Operand& b);
WOOTZ_API Tensor operator<=(const Operand& a, const Operand& b);
WOOTZ_API Tensor operator>(const Operand& a, const Operand& b);
WOOTZ_API Tensor operator>=(const Operand& a, const Operand& b);
WOOTZ_API Tensor floor_divide(const Operand& a, const Operand& b);
WOOTZ_API Tensor fmod(const Operand& a, const Operand& b);
WOOTZ_API Tensor pow(const Operand& a, const Operand& b);
WOOTZ_API Tensor minimum(const Operand& a, const Operand& b) WOOTZ_BINARY(any, minimum);
WOOTZ_API Tensor maximum(const Operand& a, const Operand& b) WOOTZ_BINARY(any, maximum);
/// The angle of the point (b, a), from -pi to pi.
WOOTZ_API Tensor atan2(const Operand& a, const Operand& b) WOOTZ_BINARY(floats, atan2);
/// sqrt(a * a + b * b), without overflow on the way.
WOOTZ_API Tensor hypot(const Operand& a, const Operand& b) WOOTZ_BINARY(floats, hypot);
/// log(exp(a) + exp(b)), without overflow on the way.
WOOTZ_API Tensor log_add_exp(const Operand& a, const Operand& b) WOOTZ_BINARY(floats, log_add_exp);
WOOTZ_API Tensor clamp(const Tensor& x, const Operand& low, const Operand& high);
WOOTZ_API Tensor where(const Tensor& condition, const Operand& a, const Operand& b);

WOOTZ_API Tensor abs(const Tensor& x, SourceLine line = SourceLine::here()) WOOTZ_UNARY(any, abs);
WOOTZ_API Tensor sqrt(const Tensor& x, SourceLine line = SourceLine::here()) WOOTZ_UNARY(floats, sqrt);
WOOTZ_API Tensor rsqrt(const Tensor& x, SourceLine line = SourceLine::here()) WOOTZ_UNARY(floats, rsqrt);
WOOTZ_API Tensor exp(const Tensor& x, SourceLine line = SourceLine::here()) WOOTZ_UNARY(floats, exp);
WOOTZ_API Tensor exp2(const Tensor& x, SourceLine line = SourceLine::here()) WOOTZ_UNARY(floats, exp2);
WOOTZ_API Tensor expm1(const Tensor& x, SourceLine line = SourceLine::here()) WOOTZ_UNARY(floats, expm1);
WOOTZ_API Tensor log(const Tensor& x, SourceLine line = SourceLine::here()) WOOTZ_UNARY(floats, log);
WOOTZ_API Tensor log2(const Tensor& x, SourceLine line = SourceLine::here()) WOOTZ_UNARY(floats, log2);
WOOTZ_API Tensor log10(const Tensor& x, SourceLine line = SourceLine::here()) WOOTZ_UNARY(floats, log10);
WOOTZ_API Tensor log1p(const Tensor& x, SourceLine line = SourceLine::here()) WOOTZ_UNARY(floats, log1p);
WOOTZ_API Tensor erf(const Tensor& x, SourceLine line = SourceLine::here()) WOOTZ_UNARY(floats, erf);
WOOTZ_API Tensor erfc(const Tensor& x, SourceLine line = SourceLine::here())
    WOOTZ_UNARY(floats, in_float64<ops::erfc>);
WOOTZ_API Tensor erfinv(const Tensor& x, SourceLine line = SourceLine::here())
    WOOTZ_UNARY(floats, in_float64<ops::erfinv>);
WOOTZ_API Tensor lgamma(const Tensor& x, SourceLine line = SourceLine::here())
    WOOTZ_UNARY(floats, in_float64<ops::lgamma>);
WOOTZ_API Tensor tanh(const Tensor& x, SourceLine line = SourceLine::here()) WOOTZ_UNARY(floats, tanh);
WOOTZ_API Tensor sin(const Tensor& x, SourceLine line = SourceLine::here()) WOOTZ_UNARY(floats, sin);
WOOTZ_API Tensor cos(const Tensor& x, SourceLine line = SourceLine::here()) WOOTZ_UNARY(floats, cos);
WOOTZ_API Tensor tan(const Tensor& x, SourceLine line = SourceLine::here()) WOOTZ_UNARY(floats, tan);
WOOTZ_API Tensor asin(const Tensor& x, SourceLine line = SourceLine::here()) WOOTZ_UNARY(floats, asin);
WOOTZ_API Tensor acos(const Tensor& x, SourceLine line = SourceLine::here()) WOOTZ_UNARY(floats, acos);
WOOTZ_API Tensor atan(const Tensor& x, SourceLine line = SourceLine::here()) WOOTZ_UNARY(floats, atan);
WOOTZ_API Tensor sinh(const Tensor& x, SourceLine line = SourceLine::here()) WOOTZ_UNARY(floats, sinh);
WOOTZ_API Tensor cosh(const Tensor& x, SourceLine line = SourceLine::here()) WOOTZ_UNARY(floats, cosh);
WOOTZ_API Tensor asinh(const Tensor& x, SourceLine line = SourceLine::here()) WOOTZ_UNARY(floats, asinh);
WOOTZ_API Tensor acosh(const Tensor& x, SourceLine line = SourceLine::here()) WOOTZ_UNARY(floats, acosh);
WOOTZ_API Tensor atanh(const Tensor& x, SourceLine line = SourceLine::here()) WOOTZ_UNARY(floats, atanh);
WOOTZ_API Tensor floor(const Tensor& x, SourceLine line = SourceLine::here())
    WOOTZ_UNARY(any, rounded<ir::ScalarOp::floor>);
WOOTZ_API Tensor ceil(const Tensor& x, SourceLine line = SourceLine::here())
    WOOTZ_UNARY(any, rounded<ir::ScalarOp::ceil>);
WOOTZ_API Tensor round(const Tensor& x, SourceLine line = SourceLine::here())
    WOOTZ_UNARY(any, rounded<ir::ScalarOp::round>);
WOOTZ_API Tensor trunc(const Tensor& x, SourceLine line = SourceLine::here())
    WOOTZ_UNARY(any, rounded<ir::ScalarOp::trunc>);

WOOTZ_API Tensor relu(const Tensor& x, SourceLine line = SourceLine::here()) WOOTZ_UNARY(any, relu);
WOOTZ_API Tensor sigmoid(const Tensor& x, SourceLine line = SourceLine::here()) WOOTZ_UNARY(floats, sigmoid);
WOOTZ_API Tensor silu(const Tensor& x, SourceLine line = SourceLine::here()) WOOTZ_UNARY(floats, silu);
WOOTZ_API Tensor gelu(const Tensor& x, SourceLine line = SourceLine::here()) WOOTZ_UNARY(floats, gelu);
WOOTZ_API Tensor gelu_tanh(const Tensor& x, SourceLine line = SourceLine::here())
    WOOTZ_UNARY(floats, gelu_tanh);
WOOTZ_API Tensor elu(const Tensor& x, SourceLine line = SourceLine::here()) WOOTZ_UNARY(floats, elu, 1, 1, 1);
WOOTZ_API Tensor softplus(const Tensor& x, SourceLine line = SourceLine::here())
    WOOTZ_UNARY(floats, softplus, 1, 20);
WOOTZ_API Tensor mish(const Tensor& x, SourceLine line = SourceLine::here()) WOOTZ_UNARY(floats, mish);
WOOTZ_API Tensor log_sigmoid(const Tensor& x, SourceLine line = SourceLine::here())
    WOOTZ_UNARY(floats, log_sigmoid);
WOOTZ_API Tensor hard_sigmoid(const Tensor& x, SourceLine line = SourceLine::here())
    WOOTZ_UNARY(floats, hard_sigmoid);
WOOTZ_API Tensor hard_swish(const Tensor& x, SourceLine line = SourceLine::here())
    WOOTZ_UNARY(floats, hard_swish);
WOOTZ_API Tensor leaky_relu(const Tensor& x, double slope = 0.01, SourceLine line = SourceLine::here());

// Reductions. No axes means all of them. Sums and products of integers and bools are int64.

WOOTZ_API Tensor sum(const Tensor& x, Dims axes = {}, bool keep_axes = false,
                     SourceLine line = SourceLine::here());
WOOTZ_API Tensor prod(const Tensor& x, Dims axes = {}, bool keep_axes = false,
                      SourceLine line = SourceLine::here());
WOOTZ_API Tensor mean(const Tensor& x, Dims axes = {}, bool keep_axes = false,
                      SourceLine line = SourceLine::here()) WOOTZ_COMPOSITE(mean, x, Axes{axes}, keep_axes);
WOOTZ_API Tensor amax(const Tensor& x, Dims axes = {}, bool keep_axes = false,
                      SourceLine line = SourceLine::here());
WOOTZ_API Tensor amin(const Tensor& x, Dims axes = {}, bool keep_axes = false,
                      SourceLine line = SourceLine::here());
WOOTZ_API Tensor any(const Tensor& x, Dims axes = {}, bool keep_axes = false,
                     SourceLine line = SourceLine::here());
WOOTZ_API Tensor all(const Tensor& x, Dims axes = {}, bool keep_axes = false,
                     SourceLine line = SourceLine::here());
// Divides by the count less the correction.
WOOTZ_API Tensor variance(const Tensor& x, Dims axes = {}, bool keep_axes = false, int64_t correction = 1,
                          SourceLine line = SourceLine::here())
    WOOTZ_COMPOSITE(variance, x, Axes{axes}, correction, keep_axes);
/// log(sum(exp(x))), without overflow on the way.
WOOTZ_API Tensor log_sum_exp(const Tensor& x, Dims axes = {}, bool keep_axes = false,
                             SourceLine line = SourceLine::here())
    WOOTZ_COMPOSITE(log_sum_exp, x, Axes{axes}, keep_axes);
/// How many elements are not zero, as int64.
WOOTZ_API Tensor count_nonzero(const Tensor& x, Dims axes = {}, bool keep_axes = false,
                               SourceLine line = SourceLine::here())
    WOOTZ_COMPOSITE(count_nonzero, x, Axes{axes}, keep_axes);
WOOTZ_API Tensor argmax(const Tensor& x, int64_t axis = -1, bool keep_axis = false,
                        SourceLine line = SourceLine::here());
WOOTZ_API Tensor argmin(const Tensor& x, int64_t axis = -1, bool keep_axis = false,
                        SourceLine line = SourceLine::here());
WOOTZ_API Tensor cumsum(const Tensor& x, int64_t axis = -1, SourceLine line = SourceLine::here());
WOOTZ_API Tensor cumprod(const Tensor& x, int64_t axis = -1, SourceLine line = SourceLine::here());
WOOTZ_API Tensor softmax(const Tensor& x, int64_t axis = -1, SourceLine line = SourceLine::here())
    WOOTZ_COMPOSITE(softmax, x, Axis{axis});
WOOTZ_API Tensor log_softmax(const Tensor& x, int64_t axis = -1, SourceLine line = SourceLine::here())
    WOOTZ_COMPOSITE(log_softmax, x, Axis{axis});

// Layers. A weight or bias that is undefined is left out.

// These two normalise over as many last axes as the weight or bias has, or else over the last one.
WOOTZ_API Tensor layer_norm(const Tensor& x, const Tensor& weight = {}, const Tensor& bias = {},
                            double epsilon = 1e-5, SourceLine line = SourceLine::here());
WOOTZ_API Tensor rms_norm(const Tensor& x, const Tensor& weight = {}, double epsilon = 1e-6,
                          SourceLine line = SourceLine::here());
// With running statistics, over axis 1.
WOOTZ_API Tensor batch_norm(const Tensor& x, const Tensor& mean, const Tensor& variance,
                            const Tensor& weight = {}, const Tensor& bias = {}, double epsilon = 1e-5,
                            SourceLine line = SourceLine::here());

// Vectors are allowed, and batch axes broadcast.
WOOTZ_API Tensor matmul(const Tensor& a, const Tensor& b, SourceLine line = SourceLine::here())
    WOOTZ_COMPOSITE(matmul, a, b);
// x weight^T + bias
WOOTZ_API Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        SourceLine line = SourceLine::here());

// Each pair is (vertical, horizontal).
struct ConvOptions {
  std::array<int64_t, 2> stride = {1, 1};
  std::array<int64_t, 2> padding = {0, 0};
  std::array<int64_t, 2> dilation = {1, 1};
  int64_t groups = 1;
};
// x [n, channels, h, w] and weight [filters, channels / groups, window h, window w].
WOOTZ_API Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        const ConvOptions& options = {}, SourceLine line = SourceLine::here());

struct PoolOptions {
  std::array<int64_t, 2> window = {2, 2};
  std::optional<std::array<int64_t, 2>> stride = std::nullopt;  // By default, the window.
  std::array<int64_t, 2> padding = {0, 0};                      // An average counts it as zeros.
};
// Over the last two axes.
WOOTZ_API Tensor max_pool2d(const Tensor& x, const PoolOptions& options = {},
                            SourceLine line = SourceLine::here());
WOOTZ_API Tensor avg_pool2d(const Tensor& x, const PoolOptions& options = {},
                            SourceLine line = SourceLine::here());

/// [..., channels * factor * factor, h, w] to [..., channels, h * factor, w * factor].
WOOTZ_API Tensor pixel_shuffle(const Tensor& x, int64_t factor, SourceLine line = SourceLine::here())
    WOOTZ_COMPOSITE(pixel_shuffle, x, factor);

/// As torchvision's. x is [n, channels, h, w], and a row of boxes is (image, x1, y1, x2, y2). Gives [boxes,
/// channels, output_size...]. With a sampling_ratio of 0 or less, each box takes as many samples as it needs.
WOOTZ_API Tensor roi_align(const Tensor& x, const Tensor& boxes, std::array<int64_t, 2> output_size,
                           double spatial_scale = 1, int64_t sampling_ratio = -1, bool aligned = false,
                           SourceLine line = SourceLine::here())
    WOOTZ_COMPOSITE(roi_align, x, boxes,
                    fields<ops::RoiAlignOptions>(output_size[0], output_size[1], spatial_scale,
                                                 sampling_ratio, aligned));

struct AttentionOptions {
  Tensor mask = {};  // A bool mask keeps where it is true, and a float mask is added.
  bool causal = false;
  std::optional<double> scale = std::nullopt;  // By default, 1 / sqrt(depth).
};
// [batch..., heads, length, depth] in and out. Keys and values may have fewer heads than queries.
WOOTZ_API Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v,
                           const AttentionOptions& options = {}, SourceLine line = SourceLine::here());

// Joining and indexing. An index out of range throws Error when the operation runs.

WOOTZ_API Tensor concat(const std::vector<Tensor>& parts, int64_t axis = 0,
                        SourceLine line = SourceLine::here());
WOOTZ_API Tensor stack(const std::vector<Tensor>& parts, int64_t axis = 0,
                       SourceLine line = SourceLine::here());
// With one amount for each axis.
WOOTZ_API Tensor pad(const Tensor& x, Dims before, Dims after, double value = 0,
                     SourceLine line = SourceLine::here());

// x[..., i0, i1, ...] as in NumPy, with integer tensors for consecutive axes from `axis` on.
WOOTZ_API Tensor take(const Tensor& x, const std::vector<Tensor>& indices, int64_t axis = 0,
                      SourceLine line = SourceLine::here());
// As torch.gather.
WOOTZ_API Tensor gather(const Tensor& x, int64_t axis, const Tensor& indices,
                        SourceLine line = SourceLine::here());
// These write to x in place, where take and gather would read. The last write to an element wins.
WOOTZ_API void put(const Tensor& x, const std::vector<Tensor>& indices, const Operand& values,
                   int64_t axis = 0);
WOOTZ_API void scatter(const Tensor& x, int64_t axis, const Tensor& indices, const Operand& values);
// And these add to what is there.
WOOTZ_API void put_add(const Tensor& x, const std::vector<Tensor>& indices, const Operand& values,
                       int64_t axis = 0);
WOOTZ_API void scatter_add(const Tensor& x, int64_t axis, const Tensor& indices, const Operand& values);

}  // namespace wootz

#undef WOOTZ_UNARY
#undef WOOTZ_BINARY
#undef WOOTZ_COMPOSITE
