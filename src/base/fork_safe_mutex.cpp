#include "base/fork_safe_mutex.hpp"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <set>
#include <thread>

namespace wootz {
namespace {

class Registry {
 public:
  // Never destroyed, since other threads may outlive main().
  static Registry& instance() {
    static Registry& registry = *new Registry;
    return registry;
  }

  void add(std::mutex& member) {
    const std::scoped_lock lock(mutex_);
    members_.insert(&member);
  }

  void remove(std::mutex& member) {
    const std::scoped_lock lock(mutex_);
    members_.erase(&member);
  }

 private:
  using Members = std::set<std::mutex*>;

  Registry() {
    const auto unlock_all = [] { instance().unlock_before(instance().members_.end()); };
    pthread_atfork([] { instance().lock_all(); }, unlock_all, unlock_all);
  }

  // Takes all or none, and so the members need no agreed order.
  void lock_all() {
    while (true) {
      mutex_.lock();
      const auto busy = std::ranges::find_if_not(members_, [](std::mutex* each) { return each->try_lock(); });
      if (busy == members_.end()) return;
      unlock_before(busy);
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
  }

  void unlock_before(Members::iterator end) {
    std::for_each(members_.begin(), end, [](std::mutex* each) { each->unlock(); });
    mutex_.unlock();
  }

  std::mutex mutex_;
  Members members_;
};

}  // namespace

ForkSafeMutex::ForkSafeMutex() { Registry::instance().add(*this); }

ForkSafeMutex::~ForkSafeMutex() { Registry::instance().remove(*this); }

}  // namespace wootz
