#pragma once

#include "compiler/ops/subgraph.hpp"

namespace wootz::ops {

// Runs one of two subgraphs without parameters, whose results have the same dtypes and ranks but may differ
// in size. `known` is the condition, if it follows from sizes. Where a branch measures the size of a result,
// what that size depends on runs twice.
Values uneven_branch(Value condition, const std::optional<Size>& known, const Subgraph& if_true,
                     const Subgraph& if_false);

}  // namespace wootz::ops
