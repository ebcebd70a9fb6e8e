#pragma once

#include "compiler/cpu/kernels/scalar_ops.hpp"
#include "compiler/cpu/kernels/table.hpp"
#include "compiler/cpu/kernels/tiling.hpp"

// The loops around generated elementwise code.
namespace wootz::kernels {

using Call = abi::CpuCall;

// A value that stands for a whole row is in every lane, and one lane of it is stored.
inline constexpr Some one{1};

template <class T>
WOOTZ_INLINE T* buffer(const Call& call, int index) {
  return static_cast<T*>(call.buffers[index]);
}

WOOTZ_INLINE constexpr Index least(Index a, Index b) { return a < b ? a : b; }
WOOTZ_INLINE constexpr Index greatest(Index a, Index b) { return a < b ? b : a; }
WOOTZ_INLINE constexpr Index ceil_divide(Index a, Index b) { return (a + b - 1) / b; }

WOOTZ_INLINE Vec<i64> count_from(Index first, Index step, int /*n*/) {
  return {first + lane_numbers().raw * step};
}

// Into the second-level cache. Any address will do.
WOOTZ_INLINE void prefetch(const void* address) { __builtin_prefetch(address, 0, 2); }
// This also takes the line from any other core that has read it, which a store would have to wait for.
WOOTZ_INLINE void prefetch_to_write(const void* address) { __builtin_prefetch(address, 1, 2); }

// Calls body(position, count) for each vector of [begin, end).
template <class Body>
WOOTZ_INLINE void along(Index begin, Index end, Body body) {
  for (; begin + lanes <= end; begin += lanes) body(begin, All{});
  if (begin < end) body(begin, Some{static_cast<int>(end - begin)});
}

template <class T, class Count>
WOOTZ_INLINE Vec<f32> load_widened(const T* source, Index stride, Count n) {
  return convert<f32>(stride == 1 ? load(source, n) : load_strided(source, stride, n));
}

// Copies a row to dense float32. It fills the last vector, so there must be room for that.
template <class T>
WOOTZ_INLINE void widen_row(f32* destination, const T* source, Index stride, Index count) {
  along(0, count, [&](Index at, auto n) WOOTZ_INLINE_LAMBDA {
    store(destination + at, load_widened(source + at * stride, stride, n), All{});
  });
}

// Divides positions by a size that is known only to the call, several times as quickly as the instruction
// does.
class Divisor {
 public:
  WOOTZ_INLINE explicit Divisor(Index size) : size_(size), reciprocal_(~u64{0} / greatest(size, 1)) {}

  // The reciprocal is rounded down, which leaves the quotient at most one short.
  WOOTZ_INLINE friend Index operator/(Index position, const Divisor& by) {
    const auto quotient =
        static_cast<Index>(static_cast<unsigned __int128>(u64(position)) * by.reciprocal_ >> 64);
    return quotient + (position - quotient * by.size_ >= by.size_ ? 1 : 0);
  }
  WOOTZ_INLINE friend Index operator%(Index position, const Divisor& by) {
    return position - position / by * by.size_;
  }

 private:
  Index size_;
  u64 reciprocal_;
};

// One of the parts into which the executor has cut a task.
struct Part {
  // Takes the number that the kernel was called with.
  WOOTZ_INLINE Part(Index parts, Index number)
      : shift(__builtin_ctzll(parts)), task(number >> shift), index(number & (parts - 1)) {}

  // Where its share of so many things starts and ends.
  WOOTZ_INLINE Index begin(Index things) const { return things * index >> shift; }
  WOOTZ_INLINE Index end(Index things) const { return things * (index + 1) >> shift; }

  int shift;
  Index task;
  Index index;
};

// Counts through the coordinates of the first `rank` axes of a shape.
template <int rank, int axes>
class Odometer {
 public:
  WOOTZ_INLINE Odometer(const Index (&extents)[axes], Index position) : extents_(extents) {
#pragma GCC unroll 8
    for (int axis = rank - 1; axis > 0; --axis) {
      at[axis] = position % extents[axis];
      position /= extents[axis];
    }
    at[0] = position;
  }

  WOOTZ_INLINE bool done() const { return rank == 0 ? at[0] < 0 : at[0] >= extents_[0]; }

  WOOTZ_INLINE void advance() {
#pragma GCC unroll 8
    for (int axis = rank - 1; axis > 0; --axis) {
      if (++at[axis] < extents_[axis]) return;
      at[axis] = 0;
    }
    at[0] = rank == 0 ? -1 : at[0] + 1;
  }

  Index at[axes] = {};

 private:
  const Index (&extents_)[axes];
};

// Calls body(coordinates) for each of a task's rows.
template <int rank, class Body>
WOOTZ_INLINE void for_each_row(const Index (&extents)[rank], Index rows_per_task, Index task, Body body) {
  Odometer<rank, rank> row(extents, task * rows_per_task);
  for (Index left = rows_per_task; left > 0 && !row.done(); --left, row.advance()) body(row.at);
}

// Calls body(coordinates, begin, end) for each line that has some of these granules. Lines lie along the last
// axis.
template <int rank, class Body>
WOOTZ_INLINE void for_lines_from(const Index (&extents)[rank], Index start, Index granules, Body body) {
  const Index length = extents[rank - 1];
  const Index granules_per_line = ceil_divide(length, granule);
  Odometer<rank - 1, rank> line(extents, start / granules_per_line);
  Index first = start % granules_per_line;
  for (Index left = granules; left > 0 && !line.done(); line.advance()) {
    const Index count = least(left, granules_per_line - first);
    body(line.at, first * granule, least((first + count) * granule, length));
    left -= count;
    first = 0;
  }
}

// The same for the granules of a task.
template <int rank, class Body>
WOOTZ_INLINE void for_each_line(const Index (&extents)[rank], Index granules_per_task, Index task,
                                Body body) {
  for_lines_from(extents, task * granules_per_task, granules_per_task, body);
}

// Calls body(coordinates, count) for each vector of those lines.
template <int rank, class Body>
WOOTZ_INLINE void for_each_vector(const Index (&extents)[rank], Index granules_per_task, Index task,
                                  Body body) {
  for_each_line(extents, granules_per_task, task, [&](auto& at, Index begin, Index end) WOOTZ_INLINE_LAMBDA {
    along(begin, end, [&](Index position, auto n) WOOTZ_INLINE_LAMBDA {
      at[rank - 1] = position;
      body(at, n);
    });
  });
}

// The same for the first of each `strip` vectors. Lines and tasks are whole numbers of strips.
template <int strip, int rank, class Body>
WOOTZ_INLINE void for_each_strip(const Index (&extents)[rank], Index granules_per_task, Index task,
                                 Body body) {
  for_each_line(extents, granules_per_task, task, [&](auto& at, Index begin, Index end) WOOTZ_INLINE_LAMBDA {
    for (at[rank - 1] = begin; at[rank - 1] < end; at[rank - 1] += strip * lanes) body(at, All{});
  });
}

// One row of a value, in scratch memory. A row that is too long for the cache is computed every time.
class RowMemory {
 public:
  WOOTZ_INLINE RowMemory(const Call& call, int index, Index length)
      : fits_(length <= longest_kept_row),
        values_(static_cast<f32*>(call.scratch) +
                (fits_ ? index * ceil_divide(length, granule) * granule : 0)) {}

  WOOTZ_INLINE void keep(Index position, Vec<f32> value) const {
    if (fits_) store(values_ + position, value, All{});
  }

  template <class Compute>
  WOOTZ_INLINE Vec<f32> recall(Index position, bool known, Compute compute) const {
    if (__builtin_expect(known && fits_, true)) return load(values_ + position, All{});
    const Vec<f32> value = compute();
    keep(position, value);
    return value;
  }

 private:
  bool fits_;
  f32* values_;
};

// Combines vectors lane by lane. It does so in blocks, so that a long sum does not stall on rounding.
// One that alternates has two blocks that take turns, so that a vector need not wait for the one before it.
template <class T, Vec<T> (*combine)(Vec<T>, Vec<T>), bool alternates = false>
class Accumulator {
 public:
  WOOTZ_INLINE explicit Accumulator(Vec<T> identity)
      : identity_(identity), block_(identity), other_block_(identity), total_(identity) {}

  WOOTZ_INLINE void take(Vec<T> v, Some n) { take(select(active(n), v, identity_), All{}); }
  WOOTZ_INLINE void take(Vec<T> v, All /*n*/) {
    const Vec<T> combined = combine(alternates ? other_block_ : block_, v);
    other_block_ = block_;
    block_ = combined;
    if (__builtin_expect(--left_in_block_ == 0, false)) {
      total_ = each_lane();
      block_ = other_block_ = identity_;
      left_in_block_ = block_length;
    }
  }

  WOOTZ_INLINE Vec<T> each_lane() const {
    return combine(total_, alternates ? combine(other_block_, block_) : block_);
  }
  WOOTZ_INLINE Vec<T> all_lanes() const {
    return across_lanes(each_lane(), [](Vec<T> a, Vec<T> b) WOOTZ_INLINE_LAMBDA { return combine(a, b); });
  }

 private:
  static constexpr int block_length = 256;
  Vec<T> identity_;
  Vec<T> block_;
  Vec<T> other_block_;
  Vec<T> total_;
  int left_in_block_ = block_length;
};

// Combines vectors lane by lane, one after another.
template <class T, Vec<T> (*combine)(Vec<T>, Vec<T>)>
class InOrder {
 public:
  WOOTZ_INLINE explicit InOrder(Vec<T> identity) : total_(identity) {}

  WOOTZ_INLINE void take(Vec<T> v, All /*n*/) { total_ = combine(total_, v); }
  WOOTZ_INLINE Vec<T> each_lane() const { return total_; }

 private:
  Vec<T> total_;
};

}  // namespace wootz::kernels
