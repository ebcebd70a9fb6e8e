#pragma once

#include <cmath>

#include "compiler/ops/activation.hpp"
#include "compiler/ops/arithmetic.hpp"
#include "compiler/ops/assertion.hpp"
#include "compiler/ops/distance.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"

// Losses, with PyTorch's meaning. Each gives one for each element or sample, for reduce_losses(). Operands
// have one dtype and each step rounds to it, so a front end widens 16-bit floats first where its framework
// does.
namespace wootz::ops {
namespace detail {

inline Value zero_if(Value condition, Value x) { return select(condition, like(x, 0), x); }

}  // namespace detail

// Times the weights, if there are any.
inline Value weighted(Value losses, OptionalValue weights) {
  return weights ? losses * convert(*weights, losses.dtype()) : losses;
}

enum class LossReduction : uint8_t { none, mean, sum };

// A mean divides by the sum of `shares`, if there are any, and else by the number of losses.
inline Value reduce_losses(Value losses, LossReduction how, OptionalValue shares = {}) {
  if (how == LossReduction::none) return losses;
  if (how == LossReduction::sum) return reduce_all(ScalarOp::add, losses);
  if (!shares) return mean(losses, all_axes(losses.rank()), false);
  return reduce_all(ScalarOp::add, losses) / reduce_all(ScalarOp::add, *shares);
}

inline Value l1_loss(Value x, Value target) { return abs(x - target); }

inline Value squared_error(Value x, Value target) { return square(x - target); }

inline Value smooth_l1_loss(Value x, Value target, double beta) {
  const Value d = abs(x - target);
  const Value bend = like(d, beta);
  return select(d < bend, d * d * 0.5 / bend, d - bend * 0.5);
}

inline Value huber_loss(Value x, Value target, double delta) {
  const Value d = abs(x - target);
  const Value bend = like(d, delta);
  return select(d < bend, d * d * 0.5, bend * (d - bend * 0.5));
}

// Of probabilities. No logarithm counts as less than -100.
inline Value binary_cross_entropy(Value x, Value target) {
  target = reshape(target, x.shape());
  const auto is_probability = [](Value v) { return equals(v, clamp(v, 0, 1)); };
  add_assertion(reduce_all(ScalarOp::min, is_probability(x) * is_probability(target)), {},
                "every input and target of binary_cross_entropy is between 0 and 1");
  const auto bounded = [](Value logarithm) { return clamp(logarithm, -100, HUGE_VAL); };
  return (target + -1) * bounded(log1p(-x)) - target * bounded(log(x));
}

inline Value binary_cross_entropy_with_logits(Value x, Value target, OptionalValue positive_weights) {
  Value logarithm = log_sigmoid(x);
  if (positive_weights) logarithm = logarithm * ((convert(*positive_weights, x.dtype()) + -1) * target + 1);
  return (-target + 1) * x - logarithm;
}

// `x` is the logarithm of a distribution.
inline Value kl_divergence(Value x, Value target, bool is_target_logarithm) {
  if (is_target_logarithm) return exp(target) * (target - x);
  return detail::zero_if(equals(target, 0), target * log(target)) - target * x;
}

struct PoissonOptions {
  bool is_input_logarithm = true;
  bool adds_stirling_term = false;
  double epsilon = 1e-8;  // Added to the input before its logarithm is taken.
};

inline Value poisson_loss(Value x, Value target, const PoissonOptions& options) {
  const Value losses =
      options.is_input_logarithm ? exp(x) - target * x : x - target * log(x + options.epsilon);
  if (!options.adds_stirling_term) return losses;
  const Value circumference = convert(widen(target) * (2 * pi), target.dtype());
  const Value stirling = target * log(target) - target + log(circumference) * 0.5;
  return losses + detail::zero_if(target <= like(target, 1), stirling);
}

// In these four, each target is 1 or -1.
inline Value soft_margin_loss(Value x, Value target) { return log1p(exp(-x * target)); }

inline Value hinge_embedding_loss(Value x, Value target, double margin) {
  return detail::zero_if(equals(target, 1), relu(-x + margin)) + detail::zero_if(equals(target, -1), x);
}

inline Value margin_ranking_loss(Value a, Value b, Value target, double margin) {
  return relu(-target * (a - b) + margin);
}

inline Value cosine_embedding_loss(Value a, Value b, Value target, double margin) {
  constexpr double epsilon = 1e-12;
  const auto dot = [](Value x, Value y) { return reduce(ScalarOp::add, x * y, {-1}, false); };
  const Value cosine = dot(a, b) / sqrt((dot(a, a) + epsilon) * (dot(b, b) + epsilon));
  const Value apart = select(equals(target, -1), relu(cosine + -margin), like(cosine, 0));
  return select(equals(target, 1), -cosine + 1, apart);
}

struct TripletOptions {
  double margin = 1;
  double p = 2;  // This and `epsilon` are as for pairwise_distance().
  double epsilon = 1e-6;
  bool swaps = false;  // The negative's distance is to the nearer of the other two.
};

inline Value triplet_margin_loss(Value anchor, Value positive, Value negative,
                                 const TripletOptions& options) {
  const auto between = [&](Value a, Value b) { return pairwise_distance(a, b, options.p, options.epsilon); };
  Value apart = between(anchor, negative);
  if (options.swaps) apart = minimum(apart, between(positive, negative));
  return relu(between(anchor, positive) + options.margin - apart);
}

struct ClassOptions {
  OptionalValue weights;  // One for each class.
  double smoothing = 0;   // The part of each target that is spread over all classes.
};

struct WeightedLosses {
  Value losses;
  Value shares;
};

// Of [samples..., classes], against an int64 class for each sample. A sample of the class `ignored` has no
// share.
inline WeightedLosses negative_log_likelihood(Value log_probabilities, Value target, const Size& ignored,
                                              const ClassOptions& options) {
  const Shape& shape = log_probabilities.shape();
  target = reshape(target, {shape.begin(), shape.end() - 1});
  const Value is_ignored = equals(target, target.builder().fill_size({}, ignored));
  const Value classes = unsqueeze(detail::zero_if(is_ignored, target), -1);
  const auto of_target = [&](Value x) { return pick(gather(x, select_along_axis(x, -1, classes)), -1, 0); };

  const Value chosen = of_target(log_probabilities);
  const Value weights = options.weights
                            ? of_target(broadcast_to(convert(*options.weights, chosen.dtype()), shape))
                            : like(chosen, 1);
  Value losses = -chosen * weights;
  if (const double smoothing = options.smoothing; smoothing > 0)
    losses = losses * (1 - smoothing) -
             mean(weighted(log_probabilities, options.weights), {-1}, false) * smoothing;
  return {detail::zero_if(is_ignored, losses), detail::zero_if(is_ignored, weights)};
}

// The same against a probability for each class.
inline Value cross_entropy(Value log_probabilities, Value target, const ClassOptions& options) {
  if (options.smoothing > 0) {
    const Value classes = size_as(target.builder(), target.extent(-1), target.dtype());
    target = target * (1 - options.smoothing) + options.smoothing / classes;
  }
  return -reduce(ScalarOp::add, weighted(log_probabilities * target, options.weights), {-1}, false);
}

}  // namespace wootz::ops
