#pragma once

#include <array>

#include "compiler/ops/builder.hpp"

namespace wootz::pt2 {

// Bicubic interpolation's weights for the elements at -1, 0, 1 and 2, seen from `fraction` in [0, 1].
std::array<ops::Value, 4> cubic_weights(ops::Value fraction);

}  // namespace wootz::pt2
