#pragma once

#include <unordered_map>

#include "compiler/ops/builder.hpp"

namespace wootz::ops {

// Turns work on one element of a batch into work on the whole batch, as vmap does. The work is built as
// usual on stand-ins, and is left dead in the graph. One may be used within another.
class Vectorizer {
 public:
  explicit Vectorizer(Size count) : count_(std::move(count)) {}

  // Stands for each slice of `batch` along its first axis. Only nodes built after the first one may vary.
  Value stand_in(Value batch);
  // What `element` is for each slice, along a new first axis. Assertions so far apply to every slice. Throws
  // Error if a size depends on a stand-in.
  Value batch_of(Value element);

 private:
  bool varies(Value x) const { return batches_.contains(x.id()); }
  Value stacked(Value x) const;
  void assert_of_each(Value assertion) const;
  Value vectorized(Value x) const;
  Value one_by_one(Value x) const;

  Size count_;
  std::unordered_map<NodeId, Value> batches_;  // Of the nodes that depend on a stand-in.
  NodeId next_ = no_node;                      // The first node that has yet to be looked at.
};

}  // namespace wootz::ops
