#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace wootz::serve {

// Threads that start tasks in order, and sleep when there is none. Tasks must not throw.
class Workers {
 public:
  explicit Workers(size_t count) {
    while (count-- > 0) threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
  }

  void post(std::function<void()> task) {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
    has_task_.notify_one();
  }

 private:
  void work(const std::stop_token& stop) {
    for (std::unique_lock lock(mutex_); has_task_.wait(lock, stop, [&] { return !tasks_.empty(); });
         lock.lock()) {
      const std::function<void()> task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      task();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any has_task_;
  std::deque<std::function<void()>> tasks_;
  std::vector<std::jthread> threads_;  // Last, so that they end first.
};

}  // namespace wootz::serve
