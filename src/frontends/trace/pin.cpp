#include "frontends/trace/pin.hpp"

#include "base/fork_safe_mutex.hpp"

namespace wootz::trace {
namespace {

// The first of a list. It changes only under the mutex.
constinit std::atomic<Body*> orphans = nullptr;

// One thread adds an orphan and then looks at its pin, while another unpins and then looks for orphans. With
// a fence in each, at least one of them sees what the other did.
void fence() { std::atomic_thread_fence(std::memory_order_seq_cst); }

ForkSafeMutex& orphans_mutex() {
  static ForkSafeMutex& mutex = *new ForkSafeMutex;
  return mutex;
}

// Null if all are pinned.
Body* take_unpinned_orphan() {
  const std::scoped_lock lock(orphans_mutex());
  Body* previous = nullptr;
  for (Body* body = orphans; body != nullptr; previous = std::exchange(body, body->next_orphan)) {
    if (body->is_pinned.load(std::memory_order_acquire)) continue;
    if (previous == nullptr) {
      orphans = body->next_orphan;
    } else {
      previous->next_orphan = body->next_orphan;
    }
    return body;
  }
  return nullptr;
}

}  // namespace

void add_orphan(Body* body) noexcept {
  {
    const std::scoped_lock lock(orphans_mutex());
    body->next_orphan = orphans;
    orphans = body;
  }
  collect_orphans();
}

void collect_orphans() noexcept {
  fence();
  if (orphans.load(std::memory_order_relaxed) == nullptr) return;
  while (Body* body = take_unpinned_orphan()) Body::recycle(body);
}

}  // namespace wootz::trace
