#pragma once

#include <cstddef>
#include <cstdint>

namespace wootz::jinja {

// What one rendering may still use. While it lives, all work on values in its thread is charged to it, and
// throws an Error past a limit. Work outside a rendering is free.
class Budget {
 public:
  Budget(uint64_t steps, size_t memory_bytes);
  ~Budget();
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;

  uint64_t steps_taken() const { return steps_; }

 private:
  friend class Allocation;
  friend class Recursion;
  friend void spend(uint64_t steps);

  Budget* outer_;
  uint64_t most_steps_;
  size_t most_bytes_;
  uint64_t steps_ = 0;
  size_t bytes_ = 0;
  int depth_ = 0;
};

// A step is about the work of evaluating one node, or of looking at one item or character.
void spend(uint64_t steps = 1);
// For work at the speed of memcpy.
inline void spend_on_bytes(size_t bytes) { spend(1 + bytes / 32); }

// Counts as memory in use while it lives. Make it before the memory that it stands for.
class Allocation {
 public:
  explicit Allocation(size_t bytes = 0);
  ~Allocation();
  Allocation(Allocation&& other) noexcept;
  Allocation& operator=(Allocation&&) = delete;

  void add(size_t bytes);
  // Whether the rendering now under way made it. If so, no other thread can see it.
  bool is_local() const;

 private:
  Budget* budget_;
  size_t bytes_ = 0;
};

// Counts as one level of recursion while it lives, which bounds the stack.
class Recursion {
 public:
  Recursion();
  ~Recursion();
  Recursion(const Recursion&) = delete;
  Recursion& operator=(const Recursion&) = delete;
};

}  // namespace wootz::jinja
