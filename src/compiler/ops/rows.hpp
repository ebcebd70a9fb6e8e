#pragma once

#include "compiler/ops/control_flow.hpp"

// What sorting, searching and scattering share. A row is the elements along the last axis.

namespace wootz::pt2 {

ops::Value flattened(ops::Value x);
// As PyTorch sorts and indexes it: rank 0 counts as one element along one axis.
ops::Value with_an_axis(ops::Value x);
// With one element more only if the axis is empty, so that position 0 can always be read.
ops::Value never_empty(ops::Value x, int axis, ir::Scalar filler = {});

// Each row of `positions` picks from its own row of `x`, or from the only one if `x` is a vector.
ops::Value picked(ops::Value x, ops::Value positions);
// `base`, with each row of `values` written or added at the positions in its own row.
ops::Value placed(ops::Value base, ops::Value positions, ops::Value values, bool accumulates);
// int64, in the shape of `x`: where each element is in its row.
ops::Value places_in_rows(ops::Value x);
// int64, with rows of one element.
ops::Value count_in_rows(ops::Value mask);
// int64: how many elements are true in the row so far, this one included.
ops::Value running_count(ops::Value mask);
// Whether each element differs from the one before it. The first of a row does, and so does NaN.
ops::Value starts_run(ops::Value x);

// `distance` is an int64 of rank 0. As for ops::loop, it must use only the values that it is given.
using DoublingStep =
    std::function<ops::Values(ops::Value distance, const ops::Values& carried, const ops::Values& captured)>;
// Takes a step at each of the distances 1, 2, 4... up to `limit`, and perhaps beyond.
ops::Values by_doubling(const ir::Size& limit, ops::Values carried, const ops::Values& captured,
                        const DoublingStep& step);

}  // namespace wootz::pt2
