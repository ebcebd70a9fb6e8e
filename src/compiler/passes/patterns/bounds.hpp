#pragma once

#include <cmath>
#include <unordered_map>

#include "compiler/ir/graph.hpp"

namespace wootz::passes::patterns {

// Holds every element of a tensor that is not NaN, up to rounding.
struct Interval {
  double low = -HUGE_VAL;
  double high = HUGE_VAL;
};

Interval hull(Interval a, Interval b);
// For the results of add, sub, mul, div, min or max in float32.
Interval combined(ir::ScalarOp op, Interval a, Interval b);

// Works out intervals from literals, weights and dtypes, for the few nodes that it is asked about.
class Bounds {
 public:
  explicit Bounds(const ir::Graph& graph) : graph_(graph) {}

  Interval operator[](ir::NodeId id) { return find(id, deepest); }

 private:
  static constexpr int deepest = 24;

  Interval find(ir::NodeId id, int depth);
  Interval derive(const ir::Node& node, int depth);

  const ir::Graph& graph_;
  std::unordered_map<ir::NodeId, Interval> known_;
};

}  // namespace wootz::passes::patterns
