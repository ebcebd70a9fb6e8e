#pragma once

#include "compiler/ops/builder.hpp"

namespace wootz::pt2 {

// As torch.linalg.vector_norm, in the dtype of widen(x).
ops::Value vector_norm(ops::Value x, double order, const std::vector<int>& axes, bool keep_axes);

// The p-norm of a - b + epsilon along the last axis, widened.
ops::Value pairwise_distance(ops::Value a, ops::Value b, double p, double epsilon);

}  // namespace wootz::pt2
