#pragma once

#include "compiler/ops/vectorize.hpp"
#include "frontends/pt2/lowering.hpp"

namespace wootz::pt2 {

// An export has a function under vmap as the operations on one element, between calls that open and close
// the map. This lowers those calls.
class VmapLowerer {
 public:
  static bool takes(std::string_view target);
  Results lower(const FxNode& node, const Scope& scope);

  // Whether tensors now stand for single elements.
  bool is_open() const { return !levels_.empty(); }
  // Throws Error if a write would have to show on both sides of a map, and then forgets it.
  void check_writes();

 private:
  struct WatchedTensor {
    Tensor tensor;
    ops::Value value;
  };
  struct Level {
    ops::Vectorizer vectorizer;
    std::vector<std::pair<WatchedTensor, WatchedTensor>> inputs;  // Each batch, and its stand-in.
  };

  Level& innermost();
  Results add_batch_axis(const Tensor& batch, int axis);
  Results remove_batch_axis(const Tensor& element, int axis);

  std::vector<Level> levels_;
  std::vector<WatchedTensor> aliases_;  // Results that PyTorch gives as views, and what they view.
};

}  // namespace wootz::pt2
