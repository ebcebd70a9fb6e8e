#include "frontends/trace/memory_pool.hpp"

#include <pthread.h>

#include <algorithm>
#include <mutex>
#include <vector>

namespace wootz::trace {
namespace {

// Below this, malloc keeps its pages itself.
constexpr size_t large_bytes = size_t{64} << 10;
constexpr size_t most_bytes = size_t{512} << 20;
constexpr size_t most_blocks = 32;

// Nobody waits for the pool: whoever finds it locked goes to the allocator.
struct Pool {
  Pool();

  std::mutex mutex;
  std::vector<Bytes> blocks;  // Oldest first.
  size_t bytes = 0;
};

// Never destroyed, since static tensors may outlive it.
Pool& pool() {
  static Pool& instance = *new Pool;
  return instance;
}

Pool::Pool() {
  blocks.reserve(most_blocks + 1);
  const auto unlock = [] { pool().mutex.unlock(); };
  pthread_atfork([] { pool().mutex.lock(); }, unlock, unlock);
}

}  // namespace

Bytes take_memory(size_t size) {
  if (size < large_bytes) return Bytes::allocate(size);
  Pool& kept = pool();
  if (const std::unique_lock lock(kept.mutex, std::try_to_lock); lock) {
    const auto found = std::find_if(kept.blocks.rbegin(), kept.blocks.rend(), [&](const Bytes& block) {
      return block.size() >= size && block.size() - size <= size / 4;
    });
    if (found != kept.blocks.rend()) {
      Bytes block = std::move(*found);
      kept.blocks.erase(std::next(found).base());
      kept.bytes -= block.size();
      return block;
    }
  }
  return Bytes::allocate(size);
}

void give_back(Bytes block) noexcept {
  if (block.size() < large_bytes || block.size() > most_bytes) return;
  Pool& kept = pool();
  const std::unique_lock lock(kept.mutex, std::try_to_lock);
  if (!lock) return;
  kept.bytes += block.size();
  kept.blocks.push_back(std::move(block));
  while (kept.bytes > most_bytes || kept.blocks.size() > most_blocks) {
    kept.bytes -= kept.blocks.front().size();
    kept.blocks.erase(kept.blocks.begin());
  }
}

void free_kept_memory() {
  Pool& kept = pool();
  const std::scoped_lock lock(kept.mutex);
  kept.blocks.clear();
  kept.bytes = 0;
}

}  // namespace wootz::trace
