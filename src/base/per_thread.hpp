#pragma once

#include <utility>

namespace wootz {

// The calling thread's own T. Unlike a thread_local, it can be used by destructors that run after the
// thread's own objects are gone, as those of statics do. They get a new T, which is never destroyed.
template <class T>
class PerThread {
 public:
  static T& get() { return instance != nullptr ? *instance : make(); }

 private:
  struct Owner {
    ~Owner() { delete std::exchange(instance, nullptr); }
  };

  [[gnu::noinline]] static T& make() {
    thread_local const Owner owner;
    instance = new T;
    return *instance;
  }

  static constinit inline thread_local T* instance = nullptr;
};

}  // namespace wootz
