#pragma once

#include "compiler/ops/builder.hpp"

namespace wootz::pt2 {

// As torch.linalg.vector_norm, in the dtype of widen(x).
ir::Value vector_norm(ir::Value x, double order, const std::vector<int>& axes, bool keep_axes);

// The p-norm of a - b + epsilon along the last axis, widened.
ir::Value pairwise_distance(ir::Value a, ir::Value b, double p, double epsilon);

}  // namespace wootz::pt2
