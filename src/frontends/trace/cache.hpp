#pragma once

#include <array>
#include <condition_variable>
#include <deque>
#include <mutex>

#include "frontends/trace/executable.hpp"

namespace wootz::trace {

// Executables by their signatures. A hit takes no lock; everything else does, but never while it compiles.
//
// A lookup may be reading a slot at any moment, so slots are reused and never freed. It takes a reference
// only if the slot has others, and only then looks at the executable. A slot that moves under a lookup makes
// it miss at worst, and a miss looks again under the lock.
//
// Atomic steps are much of a small call, so the one that takes a call's reference also takes the slot's turn,
// if no other call has it. With that it counts its hit and gets a runner without any more.
class Cache {
  static constexpr uint32_t turn_bit = 1U << 31;

  struct Slot {
    std::atomic<uint32_t> references = 0;  // Their number, and turn_bit.
    std::atomic<int64_t> hits = 0;  // Of the calls that had the turn, for any executable that was here.
    std::atomic<bool> is_free = true;
    std::atomic<bool> was_used = false;  // Since eviction last passed it by.
    std::atomic<uint64_t> hash = 0;
    std::atomic<Slot*> next = nullptr;
    std::unique_ptr<const Executable> executable;
  };

 public:
  // Keeps an executable's code loaded, in the cache or out of it.
  class Reference {
   public:
    Reference() = default;
    explicit Reference(Slot* counted, Turn turn = Turn::no) : slot_(counted), turn_(turn) {}
    Reference(Reference&& other) noexcept : slot_(std::exchange(other.slot_, nullptr)), turn_(other.turn_) {}
    Reference& operator=(Reference&& other) noexcept {
      std::swap(slot_, other.slot_);
      std::swap(turn_, other.turn_);
      return *this;
    }
    ~Reference() {
      if (slot_ != nullptr) release();
    }

    explicit operator bool() const { return slot_ != nullptr; }
    const Executable& operator*() const { return *slot_->executable; }
    const Executable* operator->() const { return slot_->executable.get(); }
    Turn turn() const { return turn_; }

   private:
    friend class Cache;
    void release() const noexcept;

    Slot* slot_ = nullptr;
    Turn turn_ = Turn::no;
  };

  // It is never destroyed, since other threads may be in a call when the process exits.
  static Cache& instance();

  // For one call, so it may have the turn. Null if the cache lacks it.
  Reference find(const Recording& recording);
  // If it compiles, it says why in `miss`.
  Reference find_or_compile(const Recording& recording, std::optional<trace_cache::Miss>* miss = nullptr);

  trace_cache::Stats stats() const;
  std::vector<trace_cache::Miss> recent_misses() const;
  void set_capacity(int64_t entries);
  void clear();
  // For tests: with a mask of zero, all hashes collide. Clear the cache after a change.
  void mask_hashes(uint64_t mask) { hash_mask_ = mask; }

 private:
  static constexpr int bucket_bits = 10;

  Cache();

  static Reference reference_to(Slot& slot, Turn wanted = Turn::no);
  std::atomic<Slot*>& bucket(uint64_t hash) { return buckets_[hash >> (64 - bucket_bits)]; }
  Reference find(const Signature& signature, uint64_t hash, Turn wanted = Turn::no);
  Reference compile(const Recording& recording, uint64_t hash, std::optional<trace_cache::Miss>* miss);
  // The rest need the lock. What they drop from the cache they hand back, to be unloaded outside it.
  Reference insert(std::unique_ptr<const Executable> executable, uint64_t hash);
  std::vector<Reference> evict_down_to(size_t entries);
  void unlink(Slot& slot);

  std::array<std::atomic<Slot*>, size_t{1} << bucket_bits> buckets_ = {};
  std::atomic<uint64_t> hash_mask_ = UINT64_MAX;
  alignas(cache_line_bytes) std::atomic<int64_t> hits_ = 0;  // Without a turn.

  alignas(cache_line_bytes) mutable std::mutex mutex_;
  std::condition_variable compile_ended_;
  std::vector<const Signature*> compiling_;
  std::deque<Slot> slots_;
  std::deque<Reference> entries_;  // In the order in which eviction considers them.
  size_t capacity_ = 256;
  int64_t misses_ = 0;
  int64_t evictions_ = 0;
  std::deque<uint64_t> recently_evicted_;  // By stable_hash.
  std::deque<trace_cache::Miss> recent_misses_;
};

}  // namespace wootz::trace
