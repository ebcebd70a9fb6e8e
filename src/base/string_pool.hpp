#pragma once

#include <set>
#include <string>

#include "base/fork_safe_mutex.hpp"

namespace wootz {

// Keeps one copy of each string, for callers whose pointers must outlive the string's source. Any number of
// threads may use it.
class StringPool {
 public:
  // The result lives as long as the pool.
  const std::string& intern(const std::string& text) {
    const std::scoped_lock lock(mutex_);
    return *strings_.insert(text).first;
  }

 private:
  ForkSafeMutex mutex_;
  std::set<std::string> strings_;
};

}  // namespace wootz
