#pragma once

#include "compiler/ops/recurrent.hpp"

namespace wootz::onnx {

// The parameters of some activations, of which each takes those that it has in turn. When they have run out,
// it has the defaults of the operator of its name.
struct ActivationParameters {
  std::function<double(double fallback)> alpha;
  std::function<double(double fallback)> beta;
};

// Gives each of `numbers` once, and then the fallbacks.
std::function<double(double fallback)> in_turn(std::vector<double> numbers);

// An activation that is an attribute of another operator, such as "LeakyRelu". Case does not matter.
ops::Activation named_activation(std::string_view name, const ActivationParameters& parameters);

}  // namespace wootz::onnx
