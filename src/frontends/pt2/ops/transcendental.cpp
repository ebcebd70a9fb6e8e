#include "compiler/ops/elementary.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/special.hpp"
#include "frontends/pt2/lowering.hpp"
#include "frontends/pt2/ops/operand.hpp"

// The elementary and special functions that are not primitives.

namespace wootz::pt2 {
namespace {

using ops::Value;

Results logit(AtenCall& c) {
  Value p = operand(c, "self");
  if (c.real("eps", -1) >= 0) {
    const Value low = operand(c, "eps");
    const Value high = widen(result(c, 1 - low));
    p = select(p < low, low, minimum(p, high));
  }
  return result(c, ops::logit(p));
}

Results multivariate_lgamma(AtenCall& c) {
  return result(c, ops::multivariate_lgamma(ops::convert(operand(c, "self"), DType::f64), c.integer("p")));
}

constexpr Lowering transcendental_table[] = {
    {"log2", map<ops::log2>},
    {"log10", map<ops::log10>},
    {"exp2 special_exp2", map<ops::exp2>},
    {"logaddexp", combine<ops::log_add_exp>},
    {"logaddexp2", combine<ops::log_add_exp2>},
    {"xlogy special_xlogy", combine<ops::weighted_log<ops::log>>},
    {"special_xlog1py", combine<ops::weighted_log<ops::log1p>>},
    {"special_entr", map<ops::entropy>},
    {"logit special_logit", logit},

    {"tan", map<ops::tan>},
    {"asin arcsin", map<ops::asin>},
    {"acos arccos", map<ops::acos>},
    {"atan arctan", map<ops::atan>},
    {"atan2 arctan2", combine<ops::atan2>},
    {"hypot", combine<ops::hypot>},
    {"angle", map<ops::angle>},
    {"deg2rad", map<ops::radians>},
    {"rad2deg", map<ops::degrees>},
    {"sinh", map<ops::sinh>},
    {"cosh", map<ops::cosh>},
    {"asinh arcsinh", map<ops::asinh>},
    {"acosh arccosh", map<ops::acosh>},
    {"atanh arctanh", map<ops::atanh>},

    {"sinc special_sinc", map<ops::in_float64<ops::sinc>>},
    {"erfc special_erfc", map<ops::in_float64<ops::erfc>>},
    {"special_erfcx", map<ops::in_float64<ops::erfcx>>},
    {"erfinv special_erfinv", map<ops::in_float64<ops::erfinv>>},
    {"special_ndtr", map<ops::in_float64<ops::normal_cdf>>},
    {"special_log_ndtr", map<ops::in_float64<ops::log_normal_cdf>>},
    {"special_ndtri", map<ops::in_float64<ops::normal_quantile>>},
    {"lgamma special_gammaln", map<ops::in_float64<ops::lgamma>>},
    {"digamma special_digamma special_psi", map<ops::in_float64<ops::digamma>>},
    {"mvlgamma special_multigammaln", multivariate_lgamma},
};

}  // namespace

std::span<const Lowering> transcendental_lowerings() { return transcendental_table; }

}  // namespace wootz::pt2
