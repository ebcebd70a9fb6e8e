#pragma once

#include "compiler/cpu/kernels/blocks/weights.hpp"

// What the products with codes and with floats have in common.
namespace wootz::kernels {

// A tile is at least two vectors wide, or it would wait for the loads of its rows.
inline constexpr int block_tile_panels = panel_vectors == 1 ? 2 : 1;
inline constexpr int tile_vectors = block_tile_panels * panel_vectors;

template <int rows, int vectors = tile_vectors>
using Sums = Raw<f32>[rows][vectors];
using RowSums = Sums<1, panel_vectors>;

// The panels of a tile. Where there are too few, the last is repeated.
struct TilePanels {
  const u8* first;
  Index count;
  Index bytes;  // Of each.

  WOOTZ_INLINE const u8* operator[](int panel) const { return first + least(panel, count - 1) * bytes; }
};

// Unrolled, so that what `visit` indexes stays in registers.
template <int rows, int vectors = tile_vectors, class Visit>
WOOTZ_INLINE void each(Visit visit) {
#pragma GCC unroll 8
  for (int row = 0; row < rows; ++row) {
#pragma GCC unroll 4
    for (int v = 0; v < vectors; ++v) visit(row, v);
  }
}

// Prefetches the panels after these, a line at a time, while the first tiles of these run.
class NextPanels {
 public:
  NextPanels() = default;
  WOOTZ_INLINE explicit NextPanels(const TilePanels& panels)
      : next_(panels.first + panels.count * panels.bytes), end_(next_ + panels.count * panels.bytes) {}

  // A copy for one tile to keep in registers.
  WOOTZ_INLINE NextPanels resumed() const {
    NextPanels copy = *this;
    if (next_ >= end_) copy.step_ = 0;
    return copy;
  }
  WOOTZ_INLINE void prefetch_line() { __builtin_prefetch(next_ += step_); }

 private:
  const u8* next_ = nullptr;
  const u8* end_ = nullptr;
  Index step_ = 64;
};

template <int bytes>
WOOTZ_INLINE void prefetch_lines(const u8* start) {
#pragma GCC unroll 16
  for (int offset = 0; offset < bytes; offset += 64) __builtin_prefetch(start + offset);
}

// Prefetches from each of some adjacent streams in turn, and at their end runs on into as many more, which
// are the next task's.
template <int bytes_at_once>
class StreamPrefetcher {
 public:
  WOOTZ_INLINE StreamPrefetcher(const u8* start, Index stream_bytes, Index distance_bytes)
      : next_(start + distance_bytes), end_(start + stream_bytes), stream_bytes_(stream_bytes) {}

  WOOTZ_INLINE void operator()() {
    prefetch_lines<bytes_at_once>(next_);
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

// One row uses each weight once, so it waits for memory. These two take it through `count` panels by calling
// read(panel, block, prefetch), which should call prefetch() `parts` times, spread over its work.

// Memory serves most cores faster from several distant places than from one, so this takes a block from each
// of a few streams in turn.
template <int block_bytes, int parts, class Read>
WOOTZ_INLINE void read_in_streams(const u8* panels, Index count, Index panel_bytes, Read read) {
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

// For the cores that Call::likes_one_stream names. Where there is little work for each byte, their own loads
// run far enough ahead, and prefetches only get in the way.
template <int block_bytes, int parts, bool prefetches, class Read>
WOOTZ_INLINE void read_in_order(const u8* panels, Index count, Index panel_bytes, Read read) {
  const u8* ahead = panels + 4096;
  const auto prefetch = [&]() WOOTZ_INLINE_LAMBDA {
    if constexpr (prefetches) prefetch_lines<block_bytes / parts>(ahead);
    ahead += block_bytes / parts;
  };
#pragma GCC unroll 1
  for (Index panel = 0; panel < count; ++panel) {
#pragma GCC unroll 1
    for (Index block = 0; block * block_bytes < panel_bytes; ++block) read(panel, block, prefetch);
  }
}

template <BlockFormat format, int block_bytes, int parts, class Read>
WOOTZ_INLINE void stream_panels(const Call& call, const u8* panels, Index count, Index panel_bytes,
                                Read read) {
  if (call.likes_one_stream) {
    read_in_order<block_bytes, parts, (format.bits < 8)>(panels, count, panel_bytes, read);
  } else {
    read_in_streams<block_bytes, parts>(panels, count, panel_bytes, read);
  }
}

}  // namespace wootz::kernels
