#include "frontends/onnx/ops/named_activation.hpp"

#include <algorithm>

#include "compiler/ops/activation.hpp"

namespace wootz::onnx {

std::function<double(double)> in_turn(std::vector<double> numbers) {
  return [numbers = std::move(numbers), next = size_t{0}](double fallback) mutable {
    return next < numbers.size() ? numbers[next++] : fallback;
  };
}

ops::Activation named_activation(std::string_view name, const ActivationParameters& parameters) {
  using ops::Value;
  const auto is = [&](std::string_view known) {
    const auto lower = [](unsigned char letter) { return std::tolower(letter); };
    return std::ranges::equal(name, known, {}, lower, lower);
  };
  const auto& alpha = parameters.alpha;
  if (is("Relu")) return ops::relu;
  if (is("Tanh")) return ops::tanh;
  if (is("Sigmoid")) return ops::sigmoid;
  if (is("Softsign")) return [](Value x) { return x / (ops::abs(x) + 1); };
  if (is("Softplus")) return [](Value x) { return -ops::log_sigmoid(-x); };
  if (is("LeakyRelu")) return [a = alpha(0.01)](Value x) { return ops::leaky_relu(x, ops::like(x, a)); };
  if (is("ThresholdedRelu")) return [a = alpha(1)](Value x) { return ops::select(x > a, x, 0); };
  if (is("Elu")) return [a = alpha(1)](Value x) { return ops::elu(x, a, 1, 1); };
  if (is("HardSwish")) return ops::hard_swish;
  const auto with_both = [&](double usual_alpha, double usual_beta,
                             Value (*function)(Value, double, double)) {
    const double a = parameters.alpha(usual_alpha);
    return [function, a, b = parameters.beta(usual_beta)](Value x) { return function(x, a, b); };
  };
  if (is("Affine")) return with_both(1, 0, [](Value x, double a, double b) { return x * a + b; });
  if (is("ScaledTanh"))
    return with_both(1, 1, [](Value x, double a, double b) { return ops::tanh(x * b) * a; });
  if (is("HardSigmoid"))
    return with_both(0.2, 0.5, [](Value x, double a, double b) { return ops::clamp(x * a + b, 0, 1); });
  if (is("Selu"))
    return with_both(1.6732632, 1.050701, [](Value x, double a, double b) { return ops::elu(x, a, b, 1); });
  if (is("Clip")) return with_both(-HUGE_VAL, HUGE_VAL, ops::clamp);
  fail("the activation '{}' is not supported", escaped(name));
}

}  // namespace wootz::onnx
