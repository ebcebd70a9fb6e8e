#include <cmath>
#include <numbers>

#include "base/error.hpp"
#include "compiler/ops/activation.hpp"
#include "compiler/ops/assertion.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/ops/window.hpp"
#include "frontends/pt2/lowering.hpp"
#include "frontends/pt2/ops/distance.hpp"

namespace wootz::pt2 {
namespace {

using ops::Value;
using Op = ir::ScalarOp;

// PyTorch's numbers for `reduction`.
constexpr int64_t no_reduction = 0;
constexpr int64_t mean_reduction = 1;

Value unless(Value condition, Value x) { return ops::select(condition, ops::like(x, 0), x); }
Value x_log_x(Value x) { return unless(equals(x, 0), x * log(x)); }
Value total(Value x) { return ops::reduce(Op::add, x, ops::last_axes(x.rank()), false); }

Value wide_operand(AtenCall& c, AtenCall::Name name) { return c.value_as(name, ops::wide_dtype(c.dtype())); }
// For a loss that PyTorch composes of other operators, each of which rounds.
Value rounding_operand(AtenCall& c, AtenCall::Name name) { return c.value_as(name, c.dtype()); }
Value self_minus_target(AtenCall& c) { return wide_operand(c, "self") - wide_operand(c, "target"); }
Value absolute_error(AtenCall& c) { return abs(self_minus_target(c)); }
Value weighted(AtenCall& c, Value losses) {
  return c.has("weight") ? losses * c.value_as("weight", losses.dtype()) : losses;
}

// A mean divides by the sum of `shares`.
Value reduced(AtenCall& c, Value losses, ops::OptionalValue shares = {}) {
  const int64_t reduction = c.integer("reduction", mean_reduction);
  if (reduction == mean_reduction && !shares) {
    losses = ops::mean(losses, ops::last_axes(losses.rank()), false);
  } else if (reduction != no_reduction) {
    losses = reduction == mean_reduction ? total(losses) / total(*shares) : total(losses);
  }
  return ops::reshape(ops::convert(losses, c.dtype()), c.type().shape);
}

template <Value (*losses)(AtenCall&)>
Results loss(AtenCall& c) {
  return reduced(c, losses(c));
}

Value squared_error(AtenCall& c) {
  const Value error = self_minus_target(c);
  return error * error;
}

Value smooth_l1(AtenCall& c) {
  const Value d = absolute_error(c);
  const Value beta = ops::like(d, c.real("beta", 1));
  return ops::select(d < beta, d * d * 0.5 / beta, d - beta * 0.5);
}

Value huber(AtenCall& c) {
  const Value d = absolute_error(c);
  const Value delta = ops::like(d, c.real("delta", 1));
  return ops::select(d < delta, d * d * 0.5, delta * (d - delta * 0.5));
}

Value binary_cross_entropy(AtenCall& c) {
  const Value x = wide_operand(c, "self");
  const Value target = ops::reshape(wide_operand(c, "target"), x.shape());
  const auto is_probability = [](Value v) { return equals(v, ops::clamp(v, 0, 1)); };
  ops::add_assertion(
      ops::reduce(Op::min, is_probability(x) * is_probability(target), ops::last_axes(x.rank()), false), {},
      "every input and target of binary_cross_entropy is between 0 and 1");
  const auto bounded = [](Value logarithm) { return ops::clamp(logarithm, -100, HUGE_VAL); };
  return weighted(c, (target + -1) * bounded(log1p(-x)) - target * bounded(log(x)));
}

Value binary_cross_entropy_with_logits(AtenCall& c) {
  const Value x = rounding_operand(c, "self");
  const Value target = rounding_operand(c, "target");
  Value log_sigmoid = ops::log_sigmoid(x);
  if (c.has("pos_weight"))
    log_sigmoid = log_sigmoid * ((rounding_operand(c, "pos_weight") + -1) * target + 1);
  return weighted(c, (-target + 1) * x - log_sigmoid);
}

Value divergence(AtenCall& c) {
  const Value x = rounding_operand(c, "self");
  const Value target = rounding_operand(c, "target");
  return c.flag("log_target") ? exp(target) * (target - x) : x_log_x(target) - target * x;
}

Value poisson(AtenCall& c) {
  const Value x = rounding_operand(c, "input");
  const Value target = rounding_operand(c, "target");
  const double epsilon = c.real("eps");
  const Value losses = c.flag("log_input") ? exp(x) - target * x : x - target * log(x + epsilon);
  if (!c.flag("full")) return losses;
  const Value circumference = ops::convert(ops::widen(target) * (2 * std::numbers::pi), target.dtype());
  const Value stirling = target * log(target) - target + log(circumference) * 0.5;
  return losses + unless(target <= ops::like(target, 1), stirling);
}

Value soft_margin(AtenCall& c) {
  return log1p(exp(-rounding_operand(c, "self") * rounding_operand(c, "target")));
}

Value hinge_embedding(AtenCall& c) {
  const Value x = rounding_operand(c, "self");
  const Value target = rounding_operand(c, "target");
  return unless(equals(target, 1), ops::relu(-x + c.real("margin", 1))) + unless(equals(target, -1), x);
}

Value margin_ranking(AtenCall& c) {
  return ops::relu(-rounding_operand(c, "target") *
                       (rounding_operand(c, "input1") - rounding_operand(c, "input2")) +
                   c.real("margin", 0));
}

Value cosine_embedding(AtenCall& c) {
  constexpr double epsilon = 1e-12;
  const auto dot = [&](AtenCall::Name a, AtenCall::Name b) {
    return ops::reduce(Op::add, wide_operand(c, a) * wide_operand(c, b), {-1}, false);
  };
  const Value cosine = dot("input1", "input2") /
                       sqrt((dot("input1", "input1") + epsilon) * (dot("input2", "input2") + epsilon));
  const Value target = wide_operand(c, "target");
  const Value apart =
      ops::select(equals(target, -1), ops::relu(cosine + -c.real("margin", 0)), ops::like(cosine, 0));
  return ops::select(equals(target, 1), -cosine + 1, apart);
}

Value triplet_margin(AtenCall& c) {
  const auto between = [&](AtenCall::Name a, AtenCall::Name b) {
    return pairwise_distance(wide_operand(c, a), wide_operand(c, b), c.real("p", 2), c.real("eps", 1e-6));
  };
  Value negative = between("anchor", "negative");
  if (c.flag("swap")) negative = minimum(negative, between("positive", "negative"));
  return ops::relu(between("anchor", "positive") + c.real("margin", 1) - negative);
}

// Scores with their classes on the last axis, where PyTorch has them on the second.
Value classes_last(Value x) {
  require(x.rank() > 0, "a tensor of rank 0 has no classes");
  if (x.rank() <= 2) return x;
  std::vector<int> order = ops::last_axes(x.rank());
  order.erase(order.begin() + 1);
  order.push_back(1);
  return ops::permute(x, order);
}

// Gives the loss and the sum of the weights.
Results negative_log_likelihood(AtenCall& c, Value log_probabilities, double smoothing) {
  const ir::Shape& shape = log_probabilities.shape();
  const Value target = ops::reshape(c.value_as("target", DType::i64), {shape.begin(), shape.end() - 1});
  const Value is_ignored = equals(target, c.builder().fill_size({}, c.size("ignore_index", -100)));
  const Value classes = ops::unsqueeze(unless(is_ignored, target), -1);
  const auto of_target = [&](Value x) {
    return ops::pick(ops::gather(x, ops::select_along_axis(x, -1, classes)), -1, 0);
  };

  const Value chosen = of_target(log_probabilities);
  const Value weights =
      c.has("weight") ? of_target(ops::broadcast_to(wide_operand(c, "weight"), shape)) : ops::like(chosen, 1);
  Value losses = -chosen * weights;
  if (smoothing > 0)
    losses = losses * (1 - smoothing) - ops::mean(weighted(c, log_probabilities), {-1}, false) * smoothing;
  const Value shares = unless(is_ignored, weights);
  // Without a reduction, PyTorch sums the weights only of a single sample.
  const bool sums_weights = c.integer("reduction", mean_reduction) != no_reduction || target.rank() == 0;
  return std::vector{
      reduced(c, unless(is_ignored, losses), shares),
      sums_weights ? ops::convert(total(shares), c.dtype()) : c.builder().fill({c.dtype()}, 0)};
}

Results cross_entropy(AtenCall& c) {
  const Value scores = rounding_operand(c, "self");
  const Value log_probabilities =
      ops::widen(classes_last(ops::log_softmax(scores, scores.rank() > 1 ? 1 : 0)));
  const double smoothing = c.real("label_smoothing", 0);
  if (!is_float(c.tensor("target").dtype())) return negative_log_likelihood(c, log_probabilities, smoothing);
  c.ignore({"ignore_index"});
  Value target = classes_last(wide_operand(c, "target"));
  if (smoothing > 0) {
    const Value classes = ops::convert(c.builder().fill_size({}, target.extent(-1)), target.dtype());
    target = target * (1 - smoothing) + ops::like(classes, smoothing) / classes;
  }
  return reduced(c, -ops::reduce(Op::add, weighted(c, log_probabilities * target), {-1}, false));
}

constexpr Lowering loss_table[] = {
    {"mse_loss", loss<squared_error>},
    {"l1_loss", loss<absolute_error>},
    {"smooth_l1_loss", loss<smooth_l1>},
    {"huber_loss", loss<huber>},
    {"binary_cross_entropy", loss<binary_cross_entropy>},
    {"binary_cross_entropy_with_logits", loss<binary_cross_entropy_with_logits>},
    {"kl_div", loss<divergence>},
    {"poisson_nll_loss", loss<poisson>},
    {"soft_margin_loss", loss<soft_margin>},
    {"hinge_embedding_loss", loss<hinge_embedding>},
    {"margin_ranking_loss", loss<margin_ranking>},
    {"cosine_embedding_loss", loss<cosine_embedding>},
    {"triplet_margin_loss", loss<triplet_margin>},
    {"nll_loss nll_loss2d nll_loss_nd nll_loss_forward nll_loss2d_forward",
     [](AtenCall& c) { return negative_log_likelihood(c, classes_last(wide_operand(c, "self")), 0); }},
    {"cross_entropy_loss", cross_entropy},
};

}  // namespace

std::span<const Lowering> loss_lowerings() { return loss_table; }

}  // namespace wootz::pt2
