#pragma once

#include "compiler/ops/control_flow.hpp"

namespace wootz::ops {

// A loop along the first axis of some tensors, which stacks what each step gives.
struct ScanLoop {
  Size length;
  Values carried;
  Values sequences;  // The first axis of each has that length.
  Values captured;
  std::vector<Type> results;  // Of one step.
};

// From the carried values, a slice of each sequence and the captured values, to the next carried values and
// the step's results. It builds another graph, so it must use only the values that it is given.
using ScanStep = std::function<Values(Builder& body, const Values& operands)>;

// Gives the last carried values, and then the stacked results.
Values scan_loop(Builder& builder, const ScanLoop& scan, const ScanStep& step);

}  // namespace wootz::ops
