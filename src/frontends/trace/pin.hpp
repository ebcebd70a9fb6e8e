#pragma once

#include "frontends/trace/body.hpp"

// A recording must keep its tensors alive, and counting those references would be a third of a small call, at
// two atomic steps each. So a thread pins the bodies that it made, with plain stores.
//
// Whoever drops the last reference is sure to see the pin: the tensor was used through some reference, and
// that use happened before the reference was dropped. It then leaves the body for the end of the trace.

namespace wootz::trace {

// A recording's hold on a tensor.
struct Hold {
  // Pins it if `pinner` is its maker, which must then be this thread.
  void take(const Tensor& held, ThreadTag pinner) {
    Body& body = Body::of(held);
    is_pin = body.can_be_pinned_by(pinner);
    if (is_pin) {
      body.is_pinned.store(true, std::memory_order_relaxed);
    } else {
      body.references.fetch_add(1, std::memory_order_relaxed);
    }
    Body::pointer_in(tensor) = &body;
  }

  // Whether nothing else keeps the tensor alive.
  bool is_last() const {
    const Body& body = Body::of(tensor);
    return is_pin ? body.is_abandoned : body.references.load(std::memory_order_relaxed) == 1;
  }

  // A pin must end this way, and then with collect_orphans().
  [[gnu::always_inline]] void let_go() noexcept {
    if (!is_pin) {
      tensor = {};
      return;
    }
    Body* body = std::exchange(Body::pointer_in(tensor), nullptr);
    const bool is_abandoned = body->is_abandoned;
    body->is_pinned.store(false, std::memory_order_release);
    if (!is_abandoned) return;
    if (body->state == Body::State::pending && body->gpu == no_gpu) return Body::recycle_unused(body);
    Body::recycle(body);
  }

  Tensor tensor;  // Never copy that of a pin: its last reference may be gone.
  bool is_pin = false;
};

// For a pinned body whose last reference another thread than its maker has dropped.
void add_orphan(Body* body) noexcept;
// Recycles those that are no longer pinned.
void collect_orphans() noexcept;

}  // namespace wootz::trace
