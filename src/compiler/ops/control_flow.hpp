#pragma once

#include <functional>

#include "compiler/ops/builder.hpp"

// What depends on data beyond a tensor's elements: whether and how often work is done, and sizes.

namespace wootz::ops {

// These functions build another graph, so they must use only the values that they are given.
using Values = std::vector<Value>;

struct Iteration {
  Values carried;  // With the types that they came in with.
  Value again;     // A bool of rank 0.
};
using LoopBody = std::function<Iteration(Builder& body, const Values& carried, const Values& captured)>;

// Gives the carried values after the last iteration. `starts`, a bool of rank 0, says whether there is a
// first.
Values loop(Value starts, const Values& carried, const Values& captured, const LoopBody& build);

using Branch = std::function<Values(Builder& body, const Values& captured)>;

// Runs only one of the two.
Values branch(Value condition, const std::vector<Type>& results, const Values& captured,
              const Branch& if_true, const Branch& if_false);

// A size whose value is that of an int64 of rank 0. A value outside the range, which starts at 0 or more, is
// an error. The name must be new to the graph.
Size measure(Value number, std::string name, Range range);
// The same, under a name of the builder's choice.
Size measure(Value number, Range range);

}  // namespace wootz::ops
