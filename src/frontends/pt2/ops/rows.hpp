#pragma once

#include "compiler/ops/control_flow.hpp"

// What sorting, searching and scattering share. A row is the elements along the last axis.

namespace wootz::pt2 {

ir::Value flattened(ir::Value x);
// As PyTorch sorts and indexes it: rank 0 counts as one element along one axis.
ir::Value with_an_axis(ir::Value x);
// With one element more only if the axis is empty, so that position 0 can always be read.
ir::Value never_empty(ir::Value x, int axis, ir::Scalar filler = {});

// Each row of `positions` picks from its own row of `x`, or from the only one if `x` is a vector.
ir::Value picked(ir::Value x, ir::Value positions);
// `base`, with each row of `values` written or added at the positions in its own row.
ir::Value placed(ir::Value base, ir::Value positions, ir::Value values, bool accumulates);
// int64, in the shape of `x`: where each element is in its row.
ir::Value places_in_rows(ir::Value x);
// int64, with rows of one element.
ir::Value count_in_rows(ir::Value mask);
// int64: how many elements are true in the row so far, this one included.
ir::Value running_count(ir::Value mask);
// Whether each element differs from the one before it. The first of a row does, and so does NaN.
ir::Value starts_run(ir::Value x);

// `distance` is an int64 of rank 0. As for ir::loop, it must use only the values that it is given.
using DoublingStep =
    std::function<ir::Values(ir::Value distance, const ir::Values& carried, const ir::Values& captured)>;
// Takes a step at each of the distances 1, 2, 4... up to `limit`, and perhaps beyond.
ir::Values by_doubling(const ir::Size& limit, ir::Values carried, const ir::Values& captured,
                       const DoublingStep& step);

}  // namespace wootz::pt2
