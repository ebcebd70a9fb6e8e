#pragma once

#include <memory>

#include "base/fork_safe_mutex.hpp"

namespace wootz {

// A value that one thread may replace while others use it. Each user keeps the version that it began with,
// and the last to let go of a version destroys it.
template <class Version>
class Replaceable {
 public:
  explicit Replaceable(std::shared_ptr<Version> first) : current_(std::move(first)) {}

  std::shared_ptr<Version> current() const {
    const std::scoped_lock lock(mutex_);
    return current_;
  }

  // The old version ends up in the argument, so it is destroyed outside the lock.
  void replace(std::shared_ptr<Version> next) {
    const std::scoped_lock lock(mutex_);
    current_.swap(next);
  }

 private:
  mutable ForkSafeMutex mutex_;
  std::shared_ptr<Version> current_;
};

}  // namespace wootz
