#pragma once

#include "ir/builder.hpp"

namespace wootz::pt2 {

// The p-norm of a - b + epsilon along the last axis, widened.
ir::Value pairwise_distance(ir::Value a, ir::Value b, double p, double epsilon);

}  // namespace wootz::pt2
