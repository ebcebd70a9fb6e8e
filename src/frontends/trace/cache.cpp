#include "frontends/trace/cache.hpp"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <memory>

#include "frontends/trace/explain.hpp"

namespace wootz::trace {
namespace {

template <class T>
void remember(std::deque<T>& recent, T item, size_t most) {
  recent.push_back(std::move(item));
  if (recent.size() > most) recent.pop_front();
}

}  // namespace

void Cache::Reference::release() const noexcept {
  const uint32_t share = turn_ == Turn::yes ? turn_bit + 1 : 1;
  if (slot_->references.fetch_sub(share, std::memory_order_acq_rel) != share) return;
  slot_->executable.reset();
  slot_->is_free.store(true, std::memory_order_release);
}

// The child of a fork has none of the threads that were compiling, or waiting for those.
Cache::Cache() {
  pthread_atfork([] { instance().mutex_.lock(); }, [] { instance().mutex_.unlock(); },
                 [] {
                   Cache& cache = instance();
                   cache.compiling_.clear();
                   std::construct_at(&cache.compile_ended_);
                   cache.mutex_.unlock();
                 });
}

Cache& Cache::instance() {
  static Cache& cache = *new Cache;
  return cache;
}

Cache::Reference Cache::reference_to(Slot& slot, Turn wanted) {
  const uint32_t bit = wanted == Turn::yes ? turn_bit : 0;
  for (uint32_t count = slot.references.load(std::memory_order_relaxed); count > 0;) {
    if (slot.references.compare_exchange_weak(count, (count + 1) | bit, std::memory_order_acquire,
                                              std::memory_order_relaxed))
      return Reference(&slot, (count & turn_bit) == 0 ? wanted : Turn::no);
  }
  return {};
}

Cache::Reference Cache::find(const Signature& signature, uint64_t hash, Turn wanted) {
  for (Slot* slot = bucket(hash).load(std::memory_order_acquire); slot != nullptr;
       slot = slot->next.load(std::memory_order_acquire)) {
    if (slot->hash.load(std::memory_order_relaxed) != hash) continue;
    Reference reference = reference_to(*slot, wanted);
    if (!reference || !reference->serves(signature)) continue;
    if (!slot->was_used.load(std::memory_order_relaxed))
      slot->was_used.store(true, std::memory_order_relaxed);
    if (reference.turn() == Turn::yes) {
      slot->hits.store(slot->hits.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    } else {
      hits_.fetch_add(1, std::memory_order_relaxed);
    }
    return reference;
  }
  return {};
}

Cache::Reference Cache::find(const Recording& recording) {
  return find(recording.signature(), recording.structure_hash() & hash_mask_.load(std::memory_order_relaxed),
              Turn::yes);
}

Cache::Reference Cache::find_or_compile(const Recording& recording, std::optional<trace_cache::Miss>* miss) {
  const uint64_t hash = recording.structure_hash() & hash_mask_.load(std::memory_order_relaxed);
  if (Reference found = find(recording.signature(), hash)) return found;
  return compile(recording, hash, miss);
}

Cache::Reference Cache::compile(const Recording& recording, uint64_t hash,
                                std::optional<trace_cache::Miss>* miss) {
  const Signature& signature = recording.signature();
  const auto is_same = [&](const Signature* other) {
    return same_structure(signature, *other) && signature.sizes == other->sizes;
  };
  std::vector<Reference> relatives;  // They differ from this trace only in sizes that can be symbolic.
  std::vector<Reference> evicted;
  std::unique_lock lock(mutex_);
  compile_ended_.wait(lock, [&] { return std::ranges::none_of(compiling_, is_same); });
  if (Reference found = find(signature, hash)) return found;

  std::vector<const Executable*> cached;
  std::vector<Dims> earlier;
  for (const Reference& entry : entries_) {
    const Signature& other = cached.emplace_back(&*entry)->signature();
    if (!same_structure(signature, other) || !same_kinds(signature.sizes, other.sizes)) continue;
    relatives.push_back(reference_to(*entry.slot_));
    earlier.emplace_back(other.sizes);
  }
  if (earlier.size() < exact_variants) earlier.clear();
  const bool was_evicted = std::ranges::count(recently_evicted_, stable_hash(signature)) > 0;
  trace_cache::Miss why = {place_of(recording),
                           was_evicted ? explain_eviction(capacity_) : explain_miss(recording, cached)};
  ++misses_;
  compiling_.push_back(&signature);
  const auto end_compile = [&] {
    lock.lock();
    std::erase(compiling_, &signature);
    compile_ended_.notify_all();
  };

  lock.unlock();
  const auto start = std::chrono::steady_clock::now();
  std::unique_ptr<const Executable> executable;
  try {
    executable = std::make_unique<Executable>(recording, earlier);
  } catch (...) {
    end_compile();
    throw;
  }
  why.compile_us =
      std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
  end_compile();

  if (!earlier.empty()) why.reason += explain_generality(*executable);
  if (const std::string notice = executable->notice(); !notice.empty()) why.reason += "; " + notice;
  if (miss != nullptr) *miss = why;
  remember(recent_misses_, std::move(why), 64);
  evicted = evict_down_to(capacity_ - 1);
  return insert(std::move(executable), hash);
}

Cache::Reference Cache::insert(std::unique_ptr<const Executable> executable, uint64_t hash) {
  const auto free = std::ranges::find_if(slots_, [](const Slot& slot) { return slot.is_free.load(); });
  Slot& slot = free == slots_.end() ? slots_.emplace_back() : *free;
  slot.is_free = false;
  slot.was_used = false;
  slot.hash = hash;
  slot.executable = std::move(executable);
  slot.references = 1;
  entries_.push_back(Reference(&slot));

  // Code for exact sizes is the faster, so lookups meet it first.
  std::atomic<Slot*>* link = &bucket(hash);
  while (!slot.executable->pattern().is_exact() && *link != nullptr &&
         link->load()->executable->pattern().is_exact())
    link = &link->load()->next;
  slot.next = link->load();
  *link = &slot;
  return reference_to(slot);
}

void Cache::unlink(Slot& slot) {
  std::atomic<Slot*>* link = &bucket(slot.hash);
  while (*link != &slot) link = &link->load()->next;
  *link = slot.next.exchange(nullptr);
}

// An entry that was used since it was last considered gets another turn, but not twice in a row.
std::vector<Cache::Reference> Cache::evict_down_to(size_t entries) {
  std::vector<Reference> evicted;
  for (size_t turns = entries_.size(); entries_.size() > entries;) {
    Reference entry = std::move(entries_.front());
    entries_.pop_front();
    if (turns > 0 && entry.slot_->was_used.exchange(false)) {
      --turns;
      entries_.push_back(std::move(entry));
      continue;
    }
    unlink(*entry.slot_);
    ++evictions_;
    remember(recently_evicted_, stable_hash(entry->signature()), 1024);
    evicted.push_back(std::move(entry));
  }
  return evicted;
}

trace_cache::Stats Cache::stats() const {
  const std::scoped_lock lock(mutex_);
  int64_t hits = hits_;
  for (const Slot& slot : slots_) hits += slot.hits;
  return {hits, misses_, evictions_, std::ssize(entries_), static_cast<int64_t>(capacity_)};
}

std::vector<trace_cache::Miss> Cache::recent_misses() const {
  const std::scoped_lock lock(mutex_);
  return {recent_misses_.begin(), recent_misses_.end()};
}

void Cache::set_capacity(int64_t entries) {
  require(entries >= 1, "the trace cache needs room for at least 1 entry, not {}", entries);
  std::vector<Reference> evicted;
  const std::scoped_lock lock(mutex_);
  capacity_ = static_cast<size_t>(entries);
  evicted = evict_down_to(capacity_);
}

void Cache::clear() {
  std::deque<Reference> dropped;
  const std::scoped_lock lock(mutex_);
  for (const Reference& entry : entries_) unlink(*entry.slot_);
  dropped.swap(entries_);
  recently_evicted_.clear();
}

}  // namespace wootz::trace
