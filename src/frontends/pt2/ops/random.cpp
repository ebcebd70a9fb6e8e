#include "compiler/ops/random.hpp"

#include "base/error.hpp"
#include "frontends/pt2/lowering.hpp"

// The operators that draw random numbers.

namespace wootz::pt2 {
namespace {

using ops::Value;

// For each element of the result, whose shape the export has worked out.
ops::Draw draw_for_result(AtenCall& c) {
  c.ignore({"self", "size", "n"});
  return ops::draw(c.builder(), c.type().shape);
}

double positive_parameter(AtenCall& c, AtenCall::Name name, double fallback) {
  const double value = c.real(name, fallback);
  require(value > 0, "`{}` must be positive, not {}", name, value);
  return value;
}

Results draw_uniform(AtenCall& c) {
  return ops::uniform(draw_for_result(c), c.dtype(), c.real("from", 0), c.real("to", 1));
}

Results draw_normal(AtenCall& c) {
  const DType wide = ops::wide_dtype(c.dtype());
  Value x = ops::standard_normal(draw_for_result(c), wide);
  if (c.has("std")) {
    const Value deviation = c.value_as("std", wide);
    ops::assert_of_all(like(deviation, 0) <= deviation, "`std` is not negative");
    x = x * deviation;
  }
  return convert(c.has("mean") ? x + c.value_as("mean", wide) : x, c.dtype());
}

Results draw_log_normal(AtenCall& c) {
  const Value x = ops::standard_normal(draw_for_result(c), ops::wide_dtype(c.dtype()));
  return convert(exp(x * positive_parameter(c, "std", 2) + c.real("mean", 1)), c.dtype());
}

// Callers take its logarithm, so it must not round to 0.
Results draw_exponential(AtenCall& c) {
  const Value x = ops::standard_exponential(draw_for_result(c), ops::wide_dtype(c.dtype()));
  const Value scaled = x / positive_parameter(c, "lambd", 1);
  return convert(c.dtype() == DType::f16 ? maximum(scaled, like(x, 0x1p-24)) : scaled, c.dtype());
}

Results draw_cauchy(AtenCall& c) {
  const Value x = ops::standard_cauchy(draw_for_result(c), ops::wide_dtype(c.dtype()));
  return convert(x * positive_parameter(c, "sigma", 1) + c.real("median", 0), c.dtype());
}

// Only bernoulli(x) takes its probabilities from `self`.
Results draw_bernoulli(AtenCall& c) {
  const AtenCall::Name name = c.has("p") || c.in_place() ? "p" : "self";
  const bool is_tensor = c.has(name) && c.argument(name).kind == Argument::Kind::tensor;
  const Value p = is_tensor ? c.value(name) : c.builder().fill({DType::f32}, c.real(name, 0.5));
  return convert(bernoulli_trials(draw_for_result(c), p), c.dtype());
}

// One more than the last of the consecutive integers that a dtype holds, or as near to that as int64 goes.
int64_t end_of_integers(DType dtype) {
  if (dtype == DType::boolean) return 2;
  if (!is_float(dtype)) return std::min(largest_integer(dtype), INT64_MAX - 1) + 1;
  const int digits = dtype == DType::f64 ? 53 : dtype == DType::f32 ? 24 : dtype == DType::f16 ? 11 : 8;
  return (int64_t{1} << digits) + 1;
}

// As in PyTorch, floats may round, but integers must not wrap.
Value draw_integers(AtenCall& c, AtenCall::Name start, AtenCall::Name end) {
  const DType dtype = c.dtype();
  const auto bound = [&](AtenCall::Name name, int64_t fallback) {
    return c.has(name) ? c.value_as(name, DType::i64) : c.builder().fill_size({}, fallback);
  };
  const Value low = bound(start, 0);
  const Value high = bound(end, end_of_integers(dtype));
  if (!is_float(dtype)) {
    const auto is_held = [&](Value x) { return equals(convert(convert(x, dtype), DType::i64), x); };
    ops::assert_of_all(is_held(low) & is_held(high - 1),
                       fmt::format("{} holds the range to draw from", dtype));
  }
  return convert(uniform_integers(draw_for_result(c), low, high), dtype);
}

Results draw_multinomial(AtenCall& c) {
  const Value weights = c.value("self");
  const ir::Size count = c.size("num_samples");
  if (c.flag("replacement")) return sample_with_replacement(draw_for_result(c), weights);
  return sample_without_replacement(ops::draw(c.builder(), weights.shape()), weights, count);
}

bool drops_anything(AtenCall& c) {
  const double ratio = c.real("p");
  require(ratio >= 0 && ratio <= 1, "`p` must be from 0 to 1, not {}", ratio);
  return c.flag("train", true) && ratio > 0;
}

ops::Dropout dropped(AtenCall& c, Value x, const ir::Shape& mask) {
  return dropout(ops::draw(c.builder(), mask), x, c.value_as("p", DType::f64));
}

// With `by_channel`, each channel is dropped or kept whole.
template <bool by_channel, bool is_alpha>
Results any_dropout(AtenCall& c) {
  const Tensor& x = c.tensor(c.has("self") ? "self" : "input");
  if (!drops_anything(c)) return x;
  ir::Shape mask = x.shape();
  for (size_t axis = 2; by_channel && axis < mask.size(); ++axis) mask[axis] = 1;
  return is_alpha ? alpha_dropout(ops::draw(c.builder(), mask), x.read(), c.real("p"))
                  : dropped(c, x.read(), mask).result;
}

// With the mask of what it kept.
Results native_dropout(AtenCall& c) {
  const Value x = c.value("input");
  if (!drops_anything(c)) return std::vector{x, c.builder().fill_integer({DType::boolean, x.shape()}, 1)};
  const auto [result, kept] = dropped(c, x, x.shape());
  return std::vector{result, kept};
}

constexpr Lowering random_table[] = {
    {"rand rand_like uniform", draw_uniform},
    {"randn randn_like normal normal_functional", draw_normal},
    {"log_normal", draw_log_normal},
    {"exponential", draw_exponential},
    {"cauchy", draw_cauchy},
    {"geometric", [](AtenCall& c) { return convert(geometric(draw_for_result(c), c.real("p")), c.dtype()); }},
    {"bernoulli", draw_bernoulli},
    {"randint randint_like", [](AtenCall& c) { return draw_integers(c, "low", "high"); }},
    {"random", [](AtenCall& c) { return draw_integers(c, "from", "to"); }},
    {"randperm", [](AtenCall& c) { return convert(permutation(draw_for_result(c)), c.dtype()); }},
    {"multinomial", draw_multinomial},
    {"dropout", any_dropout<false, false>},
    {"feature_dropout", any_dropout<true, false>},
    {"alpha_dropout", any_dropout<false, true>},
    {"feature_alpha_dropout", any_dropout<true, true>},
    {"native_dropout", native_dropout},
};

}  // namespace

std::span<const Lowering> random_lowerings() { return random_table; }

}  // namespace wootz::pt2
