#include <numbers>

#include "base/error.hpp"
#include "compiler/ops/elementary.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/special.hpp"
#include "frontends/pt2/ops/operand.hpp"

// The elementary and special functions that are not primitives.

namespace wootz::pt2 {
namespace {

using ops::Value;
using std::numbers::pi;

template <Value (*function)(Value)>
Value in_float64(Value x) {
  return ops::convert(function(ops::convert(x, DType::f64)), x.dtype());
}

Value log2(Value x) { return log(x) / std::numbers::ln2; }
Value log10(Value x) { return log(x) / std::numbers::ln10; }
Value exp2(Value x) { return pow(like(x, 2), x); }
Value tan(Value x) { return sin(x) / cos(x); }
Value radians(Value x) { return x * (pi / 180); }
Value degrees(Value x) { return x * (180 / pi); }
Value angle(Value x) { return select(is_nan(x), x, select(x < 0, pi, like(x, 0))); }
Value entropy(Value x) { return select(x < 0, -INFINITY, select(equals(x, 0), 0, -x * log(x))); }
Value normal_cdf(Value x) { return erfc(x / -std::numbers::sqrt2) * 0.5; }

// Zero where x is, even if the logarithm is infinite or has no value.
template <Value (*logarithm)(Value)>
Value weighted_log(Value x, Value y) {
  return select(equals(x, 0) & ~is_nan(y), 0, x * logarithm(y));
}

Results logit(AtenCall& c) {
  Value p = operand(c, "self");
  if (c.real("eps", -1) >= 0) {
    const Value low = operand(c, "eps");
    const Value high = widen(result(c, 1 - low));
    p = select(p < low, low, minimum(p, high));
  }
  return result(c, log(p / (1 - p)));
}

Results multivariate_lgamma(AtenCall& c) {
  const Value x = ops::convert(operand(c, "self"), DType::f64);
  const int64_t p = c.integer("p");
  require(p >= 1 && p <= 64, "p={} is not supported", p);
  Value sum = like(x, static_cast<double>(p * (p - 1)) * std::log(pi) / 4);
  for (int i = 0; i < p; ++i) sum = sum + lgamma(x - 0.5 * i);
  return result(c, sum);
}

constexpr Lowering transcendental_table[] = {
    {"log2", map<log2>},
    {"log10", map<log10>},
    {"exp2 special_exp2", map<exp2>},
    {"logaddexp", combine<ops::log_add_exp>},
    {"logaddexp2", combine<ops::log_add_exp2>},
    {"xlogy special_xlogy", combine<weighted_log<ops::log>>},
    {"special_xlog1py", combine<weighted_log<ops::log1p>>},
    {"special_entr", map<entropy>},
    {"logit special_logit", logit},

    {"tan", map<tan>},
    {"asin arcsin", map<ops::asin>},
    {"acos arccos", map<ops::acos>},
    {"atan arctan", map<ops::atan>},
    {"atan2 arctan2", combine<ops::atan2>},
    {"hypot", combine<ops::hypot>},
    {"angle", map<angle>},
    {"deg2rad", map<radians>},
    {"rad2deg", map<degrees>},
    {"sinh", map<ops::sinh>},
    {"cosh", map<ops::cosh>},
    {"asinh arcsinh", map<ops::asinh>},
    {"acosh arccosh", map<ops::acosh>},
    {"atanh arctanh", map<ops::atanh>},

    {"sinc special_sinc", map<in_float64<ops::sinc>>},
    {"erfc special_erfc", map<in_float64<ops::erfc>>},
    {"special_erfcx", map<in_float64<ops::erfcx>>},
    {"erfinv special_erfinv", map<in_float64<ops::erfinv>>},
    {"special_ndtr", map<in_float64<normal_cdf>>},
    {"special_log_ndtr", map<in_float64<ops::log_normal_cdf>>},
    {"special_ndtri", map<in_float64<ops::normal_quantile>>},
    {"lgamma special_gammaln", map<in_float64<ops::lgamma>>},
    {"digamma special_digamma special_psi", map<in_float64<ops::digamma>>},
    {"mvlgamma special_multigammaln", multivariate_lgamma},
};

}  // namespace

std::span<const Lowering> transcendental_lowerings() { return transcendental_table; }

}  // namespace wootz::pt2
