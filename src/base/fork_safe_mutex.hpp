#pragma once

#include <mutex>

namespace wootz {

// A mutex that fork() waits for, so that the child finds it free and what it guards whole.
// The thread that holds one must not fork, nor wait for anything that a forking thread may hold.
class ForkSafeMutex : public std::mutex {
 public:
  ForkSafeMutex();
  ~ForkSafeMutex();
};

}  // namespace wootz
