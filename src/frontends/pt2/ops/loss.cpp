#include "compiler/ops/loss.hpp"
#include "base/error.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/lowering.hpp"

namespace wootz::pt2 {
namespace {

using ops::Value;
using Op = ir::ScalarOp;

Value wide_operand(AtenCall& c, AtenCall::Name name) { return c.value_as(name, ops::wide_dtype(c.dtype())); }
// For a loss that PyTorch composes of other operators, each of which rounds.
Value rounding_operand(AtenCall& c, AtenCall::Name name) { return c.value_as(name, c.dtype()); }

ops::LossReduction reduction_of(AtenCall& c) {
  using enum ops::LossReduction;
  return c.numbered("reduction", {none, mean, sum}, mean);
}

Value reduced(AtenCall& c, Value losses, ops::OptionalValue shares = {}) {
  return ops::reshape(ops::convert(ops::reduce_losses(losses, reduction_of(c), shares), c.dtype()),
                      c.type().shape);
}

template <Value (*losses)(AtenCall&)>
Results loss(AtenCall& c) {
  return reduced(c, losses(c));
}

Value absolute_error(AtenCall& c) { return ops::l1_loss(wide_operand(c, "self"), wide_operand(c, "target")); }

Value squared_error(AtenCall& c) {
  return ops::squared_error(wide_operand(c, "self"), wide_operand(c, "target"));
}

Value smooth_l1(AtenCall& c) {
  return ops::smooth_l1_loss(wide_operand(c, "self"), wide_operand(c, "target"), c.real("beta", 1));
}

Value huber(AtenCall& c) {
  return ops::huber_loss(wide_operand(c, "self"), wide_operand(c, "target"), c.real("delta", 1));
}

Value binary_cross_entropy(AtenCall& c) {
  const Value losses = ops::binary_cross_entropy(wide_operand(c, "self"), wide_operand(c, "target"));
  return ops::weighted(losses, c.optional_value("weight"));
}

Value binary_cross_entropy_with_logits(AtenCall& c) {
  const Value losses = ops::binary_cross_entropy_with_logits(
      rounding_operand(c, "self"), rounding_operand(c, "target"), c.optional_value("pos_weight"));
  return ops::weighted(losses, c.optional_value("weight"));
}

Value divergence(AtenCall& c) {
  return ops::kl_divergence(rounding_operand(c, "self"), rounding_operand(c, "target"), c.flag("log_target"));
}

Value poisson(AtenCall& c) {
  return ops::poisson_loss(rounding_operand(c, "input"), rounding_operand(c, "target"),
                           {c.flag("log_input"), c.flag("full"), c.real("eps")});
}

Value soft_margin(AtenCall& c) {
  return ops::soft_margin_loss(rounding_operand(c, "self"), rounding_operand(c, "target"));
}

Value hinge_embedding(AtenCall& c) {
  return ops::hinge_embedding_loss(rounding_operand(c, "self"), rounding_operand(c, "target"),
                                   c.real("margin", 1));
}

Value margin_ranking(AtenCall& c) {
  return ops::margin_ranking_loss(rounding_operand(c, "input1"), rounding_operand(c, "input2"),
                                  rounding_operand(c, "target"), c.real("margin", 0));
}

Value cosine_embedding(AtenCall& c) {
  return ops::cosine_embedding_loss(wide_operand(c, "input1"), wide_operand(c, "input2"),
                                    wide_operand(c, "target"), c.real("margin", 0));
}

Value triplet_margin(AtenCall& c) {
  return ops::triplet_margin_loss(wide_operand(c, "anchor"), wide_operand(c, "positive"),
                                  wide_operand(c, "negative"),
                                  {c.real("margin", 1), c.real("p", 2), c.real("eps", 1e-6), c.flag("swap")});
}

// Scores with their classes on the last axis, where PyTorch has them on the second.
Value classes_last(Value x) {
  require(x.rank() > 0, "a tensor of rank 0 has no classes");
  return x.rank() <= 2 ? x : ops::move_axis(x, 1, -1);
}

ops::ClassOptions class_options(AtenCall& c) {
  return {c.optional_value("weight"), c.real("label_smoothing", 0)};
}

// Gives the loss and the sum of the weights.
Results negative_log_likelihood(AtenCall& c, Value log_probabilities) {
  const auto [losses, shares] = ops::negative_log_likelihood(
      log_probabilities, c.value_as("target", DType::i64), c.size("ignore_index", -100), class_options(c));
  // Without a reduction, PyTorch sums the weights only of a single sample.
  const bool sums_weights = reduction_of(c) != ops::LossReduction::none || shares.rank() == 0;
  return std::vector{reduced(c, losses, shares),
                     sums_weights ? ops::convert(ops::reduce_all(Op::add, shares), c.dtype())
                                  : c.builder().fill({c.dtype()}, 0)};
}

Results cross_entropy(AtenCall& c) {
  const Value scores = rounding_operand(c, "self");
  const Value log_probabilities =
      ops::widen(classes_last(ops::log_softmax(scores, scores.rank() > 1 ? 1 : 0)));
  if (!is_float(c.tensor("target").dtype())) return negative_log_likelihood(c, log_probabilities);
  c.ignore({"ignore_index"});
  return reduced(
      c, ops::cross_entropy(log_probabilities, classes_last(wide_operand(c, "target")), class_options(c)));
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
     [](AtenCall& c) { return negative_log_likelihood(c, classes_last(wide_operand(c, "self"))); }},
    {"cross_entropy_loss", cross_entropy},
};

}  // namespace

std::span<const Lowering> loss_lowerings() { return loss_table; }

}  // namespace wootz::pt2
