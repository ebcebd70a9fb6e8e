#pragma once

#include "compiler/ops/control_flow.hpp"

// What sorting, searching and scattering share. A row is the elements along the last axis.

namespace wootz::ops {

// Chosen elements, and where they were, as int64.
struct ValuesAndIndices {
  Value values;
  Value indices;

  Values both() const { return {values, indices}; }
};

Value flattened(Value x);
// As PyTorch sorts and indexes it: rank 0 counts as one element along one axis.
Value with_an_axis(Value x);
// With one element more only if the axis is empty, so that position 0 can always be read.
Value never_empty(Value x, int axis, Scalar filler = {});

// Each row of `positions` picks from its own row of `x`, or from the only one if `x` is a vector.
Value picked(Value x, Value positions);
// `base`, with each row of `values` written or added at the positions in its own row.
Value placed(Value base, Value positions, Value values, bool accumulates);
// int64, in the shape of `x`: where each element is in its row.
Value places_in_rows(Value x);
// int64, with rows of one element.
Value count_in_rows(Value mask);
// int64: how many elements are true in the row so far, this one included.
Value running_count(Value mask);
// Whether each element differs from the one before it. The first of a row does, and so does NaN.
Value starts_run(Value x);

// `distance` is an int64 of rank 0. As for loop(), it must use only the values that it is given.
using DoublingStep = std::function<Values(Value distance, const Values& carried, const Values& captured)>;
// Takes a step at each of the distances 1, 2, 4... up to `limit`, and perhaps beyond.
Values by_doubling(const Size& limit, Values carried, const Values& captured, const DoublingStep& step);

}  // namespace wootz::ops
