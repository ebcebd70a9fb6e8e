#pragma once

#include <unordered_map>

#include "compiler/ops/builder.hpp"

namespace wootz::onnx {

// Broadcasts as ONNX does, where a size that turns out to be 1 at run time stretches too.
//
// That costs a stride that only the call knows, so it is kept from the sizes that strided layers and joined
// sequences give, such as (height + 1) // 2 and past + length. Calls check that those agree.
class Broadcaster {
 public:
  ir::Shape common_shape(const ir::Shape& a, const ir::Shape& b);
  // `shape` is a common shape of that of `x` and another.
  ops::Value stretch(ops::Value x, const ir::Shape& shape) const;
  // The same, but the axes that `x` lacks or has a size of 1 along are left for its reader to broadcast.
  ops::Value fit(ops::Value x, const ir::Shape& shape) const;
  std::vector<ops::Value> together(std::vector<ops::Value> values);

 private:
  ir::Size common_size(const ir::Size& a, const ir::Size& b);
  std::vector<ir::Size> parts_of(const ir::Size& size) const;
  bool may_stretch(const ir::Size& size, const ir::Size& other) const;

  // For the common size of several that may each be 1, those. So it is not joined to one of them again.
  std::unordered_map<ir::Size, std::vector<ir::Size>, ir::SizeHash> parts_;
};

}  // namespace wootz::onnx
