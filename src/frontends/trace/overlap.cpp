#include "frontends/trace/overlap.hpp"

#include <algorithm>

namespace wootz::trace {

std::span<const Overlap> OverlapFinder::find(std::span<const Extent> extents) {
  overlaps_.clear();
  order_.clear();
  for (size_t i = 0; i < extents.size(); ++i) {
    overlaps_.push_back({extents[i].begin, extents[i].end, i});
    if (extents[i].begin < extents[i].end) order_.push_back(i);
  }
  std::ranges::sort(order_, {}, [&](size_t i) { return extents[i].begin; });

  for (size_t start = 0, stop = 0; start < order_.size(); start = stop) {
    Overlap run = overlaps_[order_[start]];
    bool is_written = false;
    for (; stop < order_.size() && extents[order_[stop]].begin < run.end; ++stop) {
      run.end = std::max(run.end, extents[order_[stop]].end);
      run.first = std::min(run.first, order_[stop]);
      is_written |= extents[order_[stop]].is_written;
    }
    run.is_shared = is_written && stop - start > 1;
    for (size_t i = start; run.is_shared && i < stop; ++i) overlaps_[order_[i]] = run;
  }
  return overlaps_;
}

}  // namespace wootz::trace
