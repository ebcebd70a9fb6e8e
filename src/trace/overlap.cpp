#include "trace/overlap.hpp"

#include <algorithm>
#include <vector>

namespace wootz::trace {

std::span<const Overlap> find_overlaps(std::span<const Extent> extents) {
  thread_local std::vector<Overlap> overlaps;
  thread_local std::vector<size_t> order;
  overlaps.clear();
  order.clear();
  for (size_t i = 0; i < extents.size(); ++i) {
    overlaps.push_back({extents[i].begin, extents[i].end, i});
    if (extents[i].begin < extents[i].end) order.push_back(i);
  }
  std::ranges::sort(order, {}, [&](size_t i) { return extents[i].begin; });

  for (size_t start = 0, stop = 0; start < order.size(); start = stop) {
    Overlap run = overlaps[order[start]];
    bool is_written = false;
    for (; stop < order.size() && extents[order[stop]].begin < run.end; ++stop) {
      run.end = std::max(run.end, extents[order[stop]].end);
      run.first = std::min(run.first, order[stop]);
      is_written |= extents[order[stop]].is_written;
    }
    run.is_shared = is_written && stop - start > 1;
    for (size_t i = start; run.is_shared && i < stop; ++i) overlaps[order[i]] = run;
  }
  return overlaps;
}

}  // namespace wootz::trace
