#pragma once

#include "compiler/cpu/kernels/loops.hpp"

// What the two kernels of ir::CachedAttention share.
namespace wootz::kernels {

// All are dense, in the shapes that compiler/ir/op.hpp gives.
template <class T>
struct CacheOperands {
  Index slots = 1;
  Index window = 1;
  f32 scale = 1;
  const f32* q = nullptr;
  const T* keys = nullptr;
  const T* values = nullptr;
  const i64* positions = nullptr;
  f32* result = nullptr;

  // How many positions a query sees. They end with its own.
  WOOTZ_INLINE Index seen_from(i64 position) const { return least(greatest(position, -1), window - 1) + 1; }
  // Where the first of those lies.
  WOOTZ_INLINE Index first_slot(i64 position) const {
    return position < window ? 0 : (position - (window - 1)) % slots;
  }
};

// Walks along some consecutive positions, in blocks that never cross the end of the ring.
class RingWalk {
 public:
  WOOTZ_INLINE RingWalk(Index slots, Index first_slot, Index positions, Index block)
      : slots_(slots), block_(block), slot_(first_slot % slots), left_(positions) {}

  WOOTZ_INLINE Index slot() const { return slot_; }
  // Of this block. It is 0 at the end.
  WOOTZ_INLINE Index count() const { return least(least(block_, left_), slots_ - slot_); }
  WOOTZ_INLINE RingWalk next() const {
    RingWalk rest = *this;
    rest.slot_ = slot_ + count() == slots_ ? 0 : slot_ + count();
    rest.left_ = left_ - count();
    return rest;
  }

 private:
  Index slots_;
  Index block_;
  Index slot_;
  Index left_;
};

}  // namespace wootz::kernels
