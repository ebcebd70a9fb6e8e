// Operations in which the lanes of a warp meet.
#pragma once

#include "abi.hpp"

namespace standin {

inline int lane() {
  const auto& [thread, block, size, grid_size] = standin_place;
  return (thread.x + size.x * (thread.y + size.y * thread.z)) % warp_size;
}

// Each lane brings a record. When all have come, Record::finish(lanes) is called on each, and may read
// what the others brought. lanes[i] is null if lane i takes no part.
template <class Record>
Record meet(unsigned mask, Record record) {
  const Combine combine = [](void* const* records) {
    const auto lanes = reinterpret_cast<Record* const*>(records);
    for (int i = 0; i < warp_size; ++i) {
      if (lanes[i]) lanes[i]->finish(lanes);
    }
  };
  standin_collective(mask, combine, &record);
  return record;
}

struct Synchronisation {
  void finish(Synchronisation* const*) {}
};

struct Ballot {
  bool vote;
  unsigned votes = 0;

  void finish(Ballot* const* lanes) {
    for (int i = 0; i < warp_size; ++i) votes |= unsigned{lanes[i] && lanes[i]->vote} << i;
  }
};

enum class Direction { indexed, up, down, butterfly };

template <class T, Direction>
struct Shuffle {
  T value;
  int source;
  T result{};

  // The value of an absent lane is undefined, which is no mistake until it is used.
  void finish(Shuffle* const* lanes) { result = lanes[source] ? lanes[source]->value : garbage(); }

  static T garbage() {
    const unsigned long long nans = 0x7fff7fff7fff7fff;
    T value;
    __builtin_memcpy(&value, &nans, sizeof value);
    return value;
  }
};

template <Direction direction, class T>
T shuffle(unsigned mask, T value, unsigned operand, int width) {
  if (width < 1 || width > warp_size || (width & (width - 1))) standin_fail("a shuffle's width is invalid");
  const int self = lane();
  const int first = self & -width;
  const int offset = operand % warp_size;
  int source = first + offset % width;
  if (direction == Direction::up) source = self - offset < first ? self : self - offset;
  if (direction == Direction::down) source = self + offset;
  if (direction == Direction::butterfly) source = self ^ offset;
  if (source >= first + width) source = self;
  return meet(mask, Shuffle<T, direction>{value, source}).result;
}

template <class T, T (*operation)(T, T)>
struct Reduction {
  T value;
  T result{};

  void finish(Reduction* const* lanes) {
    result = value;
    for (int i = 0; i < warp_size; ++i) {
      if (lanes[i] && lanes[i] != this) result = operation(result, lanes[i]->value);
    }
  }
};

template <class T>
T sum(T a, T b) {
  return a + b;
}
template <class T>
T least(T a, T b) {
  return a < b ? a : b;
}
template <class T>
T greatest(T a, T b) {
  return a > b ? a : b;
}

}  // namespace standin

inline void __syncwarp(unsigned mask = ~0U) { standin::meet(mask, standin::Synchronisation{}); }
inline unsigned __ballot_sync(unsigned mask, int vote) {
  return standin::meet(mask, standin::Ballot{vote != 0}).votes;
}
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }

// The unary plus promotes narrow integers as CUDA's overloads do, and rejects structures.
#define STANDIN_SHUFFLE(name, direction)                                                  \
  template <class T>                                                                      \
  auto name(unsigned mask, T value, unsigned operand, int width = standin::warp_size) {   \
    return standin::shuffle<standin::Direction::direction>(mask, +value, operand, width); \
  }

STANDIN_SHUFFLE(__shfl_sync, indexed)
STANDIN_SHUFFLE(__shfl_up_sync, up)
STANDIN_SHUFFLE(__shfl_down_sync, down)
STANDIN_SHUFFLE(__shfl_xor_sync, butterfly)

#define STANDIN_REDUCTION(name, T, operation)                                               \
  inline T name(unsigned mask, T value) {                                                   \
    return standin::meet(mask, standin::Reduction<T, standin::operation<T>>{value}).result; \
  }

STANDIN_REDUCTION(__reduce_add_sync, int, sum)
STANDIN_REDUCTION(__reduce_add_sync, unsigned, sum)
STANDIN_REDUCTION(__reduce_min_sync, int, least)
STANDIN_REDUCTION(__reduce_min_sync, unsigned, least)
STANDIN_REDUCTION(__reduce_max_sync, int, greatest)
STANDIN_REDUCTION(__reduce_max_sync, unsigned, greatest)

#undef STANDIN_SHUFFLE
#undef STANDIN_REDUCTION
