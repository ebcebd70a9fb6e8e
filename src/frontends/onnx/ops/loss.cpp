#include "compiler/ops/loss.hpp"
#include "compiler/ops/log_of_sum.hpp"
#include "frontends/onnx/lowering.hpp"

namespace wootz::onnx {
namespace {

using ops::Value;

// [samples, classes, more samples...], widened.
Value class_scores(OnnxCall& c) {
  const Value x = c.value(0);
  require(x.rank() >= 2 && is_float(x.dtype()), "it needs floats with an axis of classes, not {}", x.type());
  return ops::widen(x);
}

Value likelihood_loss(OnnxCall& c, Value log_probabilities) {
  using enum ops::LossReduction;
  require(is_integer(c.value(1).dtype()), "its targets must be integers, not {}", c.value(1).dtype());
  const auto [losses, shares] = ops::negative_log_likelihood(
      ops::move_axis(log_probabilities, 1, -1), ops::convert(c.value(1), DType::i64),
      c.integer("ignore_index", INT64_MAX), {c.optional_value(2)});
  const auto how = c.named<ops::LossReduction>("reduction", {{"mean", mean}, {"none", none}, {"sum", sum}});
  return ops::convert(ops::reduce_losses(losses, how, shares), c.value(0).dtype());
}

Results lower_softmax_cross_entropy(OnnxCall& c) {
  const Value log_probabilities = ops::precise_log_softmax(class_scores(c), 1);
  return std::vector{likelihood_loss(c, log_probabilities),
                     ops::convert(log_probabilities, c.value(0).dtype())};
}

constexpr Lowering loss_table[] = {
    {"NegativeLogLikelihoodLoss", [](OnnxCall& c) { return likelihood_loss(c, class_scores(c)); }},
    {"SoftmaxCrossEntropyLoss", lower_softmax_cross_entropy},
};

}  // namespace

std::span<const Lowering> loss_lowerings() { return loss_table; }

}  // namespace wootz::onnx
