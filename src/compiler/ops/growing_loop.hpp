#pragma once

#include "compiler/ops/subgraph.hpp"

namespace wootz::ops {

// A loop whose carried values may change in size, and which stacks what each iteration gives.
//
// A Loop carries fixed sizes, so those tensors lie in buffers. Where it is not known how much room they take,
// the loop runs with a guess. If that is outgrown, it starts again with twice the room until it reaches the
// end, which costs a constant factor.
struct GrowingLoop {
  Value starts;               // A bool of rank 0: whether there is a first iteration.
  Value limit;                // An int64 of rank 0, which the number of iterations does not exceed.
  std::optional<Size> most;   // A limit that is known as a size.
  bool reaches_most = false;  // Whether that is the number of iterations.
  Values initial;
  // From the iteration's number and the carried values, to whether to go on, the next carried values and what
  // is stacked. An extent that changes is a symbol of the parameter's own. Parameters share one only if their
  // initial extents are the same, and their next ones too.
  Subgraph step;
};

// Gives the last carried values, and then the stacks.
Values growing_loop(const GrowingLoop& loop);

}  // namespace wootz::ops
