#include "compiler/ops/activation.hpp"

#include "compiler/ops/formula.hpp"
#include "compiler/ops/math.hpp"

namespace wootz::ops {
namespace {

Value log_one_plus_exp(Value x) { return log1p(exp(x)); }

}  // namespace

Value scaled(Value x, double factor) { return factor == 1 ? x : x * factor; }

Value clamp(Value x, double low, double high) { return minimum(maximum(x, like(x, low)), like(x, high)); }

Value leaky_relu(Value x, Value slope) {
  const Value v = widen(x);
  return convert(select(v > 0, v, v * widen(slope)), x.dtype());
}

Value elu(Value x, double alpha, double scale, double input_scale) {
  const Value v = widen(x);
  const Value negative = scaled(expm1(scaled(v, input_scale)), alpha * scale);
  return convert(select(v > 0, scaled(v, scale), negative), x.dtype());
}

Value softplus(Value x, double beta, double threshold) {
  const Value v = widen(x);
  const Value argument = scaled(v, beta);
  const Value soft = log_one_plus_exp(argument);
  return convert(select(argument > threshold, v, beta == 1 ? soft : soft / like(v, beta)), x.dtype());
}

Value mish(Value x) {
  const Value v = widen(x);
  return convert(v * tanh(log_one_plus_exp(v)), x.dtype());
}

Value log_sigmoid(Value x) {
  const Value v = widen(x);
  return convert(minimum(v, like(v, 0)) - log_one_plus_exp(-abs(v)), x.dtype());
}

Value hard_sigmoid(Value x) {
  const Value v = widen(x);
  return convert(clamp(v + 3, 0, 6) / like(v, 6), x.dtype());
}

Value hard_swish(Value x) {
  const Value v = widen(x);
  return convert(v * clamp(v + 3, 0, 6) / like(v, 6), x.dtype());
}

}  // namespace wootz::ops
