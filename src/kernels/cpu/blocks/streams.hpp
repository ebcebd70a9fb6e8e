#pragma once

#include "kernels/cpu/blocks/weights.hpp"

// What the products with codes and with floats have in common.
namespace wootz::kernels {

template <int rows>
using PanelSums = Raw<f32>[rows][panel_vectors];

// Unrolled, so that what `visit` indexes stays in registers.
template <int rows, class Visit>
WOOTZ_INLINE void each(Visit visit) {
#pragma GCC unroll 8
  for (int row = 0; row < rows; ++row) {
#pragma GCC unroll 4
    for (int v = 0; v < panel_vectors; ++v) visit(row, v);
  }
}

// Prefetches the panel after this one, a line at a time, while this one's first tiles run.
class NextPanel {
 public:
  NextPanel() = default;
  WOOTZ_INLINE NextPanel(const u8* panel, Index bytes) : next_(panel + bytes), end_(next_ + bytes) {}

  // A copy for one tile to keep in registers.
  WOOTZ_INLINE NextPanel resumed() const {
    NextPanel copy = *this;
    if (next_ >= end_) copy.step_ = 0;
    return copy;
  }
  WOOTZ_INLINE void prefetch_line() { __builtin_prefetch(next_ += step_); }

 private:
  const u8* next_ = nullptr;
  const u8* end_ = nullptr;
  Index step_ = 64;
};

// Prefetches from each of some adjacent streams in turn, and at their end runs on into as many more, which
// are the next task's.
template <int bytes_at_once>
class StreamPrefetcher {
 public:
  WOOTZ_INLINE StreamPrefetcher(const u8* start, Index stream_bytes, Index distance_bytes)
      : next_(start + distance_bytes), end_(start + stream_bytes), stream_bytes_(stream_bytes) {}

  WOOTZ_INLINE void operator()() {
#pragma GCC unroll 16
    for (int offset = 0; offset < bytes_at_once; offset += 64) __builtin_prefetch(next_ + offset);
    next_ += stream_bytes_;
    if (++turn_ % block_streams != 0) return;
    next_ += bytes_at_once - block_streams * stream_bytes_;
    if (next_ < end_) return;
    next_ += (block_streams - 1) * stream_bytes_;
    end_ += block_streams * stream_bytes_;
  }

 private:
  const u8* next_;
  const u8* end_;  // Of the first stream.
  Index stream_bytes_;
  unsigned turn_ = 0;
};

// One row uses each weight once, so it waits for memory, which serves a core faster from several distant
// places than from one. This cuts `count` panels into streams, and takes a block from each in turn by calling
// read(panel, block, prefetch). That should call prefetch() `parts` times, spread over its work.
template <int block_bytes, int parts, class Read>
WOOTZ_INLINE void stream_panels(const u8* panels, Index count, Index panel_bytes, Read read) {
  constexpr Index lead_bytes = block_bytes * 3 / 4 + 128;  // Asking for more at once is slower.
  const Index stream_length = ceil_divide(count, block_streams);
  StreamPrefetcher<block_bytes / parts> prefetch(panels, stream_length * panel_bytes, lead_bytes);
#pragma GCC unroll 1
  for (Index first = 0; first < stream_length; ++first) {
#pragma GCC unroll 1
    for (Index block = 0; block * block_bytes < panel_bytes; ++block) {
#pragma GCC unroll 1
      for (Index panel = first; panel < count; panel += stream_length) read(panel, block, prefetch);
    }
  }
}

}  // namespace wootz::kernels
