#include "compiler/passes/in_parallel.hpp"

#include <algorithm>
#include <atomic>
#include <exception>
#include <future>
#include <vector>

#include "runtime/cpu/thread_count.hpp"

namespace wootz::passes {

void in_parallel(size_t tasks, const std::function<void(size_t task)>& run, bool repays_threads) {
  constexpr size_t most_threads = 8;  // Each holds its task's temporaries, so this bounds the memory.
  std::vector<std::exception_ptr> failures(tasks);
  std::atomic<size_t> next = 0;
  const auto take_tasks = [&] {
    for (size_t task = next++; task < tasks; task = next++) {
      try {
        run(task);
      } catch (...) {
        failures[task] = std::current_exception();
        next = tasks;
      }
    }
  };
  const size_t threads =
      repays_threads ? std::min({tasks, most_threads, static_cast<size_t>(runtime::usable_cpus())}) : 1;
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < threads)
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, take_tasks));
  take_tasks();
  helpers.clear();  // Waits for them.
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace wootz::passes
