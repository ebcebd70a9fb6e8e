#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace wootz::trace {

// A range of addresses.
struct Extent {
  intptr_t begin = 0;
  intptr_t end = 0;
  bool is_written = false;
};

// What an extent has to be treated as a part of, so that a write through one shows in the others.
struct Overlap {
  intptr_t begin = 0;
  intptr_t end = 0;
  size_t first = 0;  // The lowest index among the extents in it.
  bool is_shared = false;
};

// It keeps its memory from one use to the next.
class OverlapFinder {
 public:
  // One for each extent, valid until the next call. Extents that are only read are left apart.
  std::span<const Overlap> find(std::span<const Extent> extents);

 private:
  std::vector<Overlap> overlaps_;
  std::vector<size_t> order_;
};

}  // namespace wootz::trace
