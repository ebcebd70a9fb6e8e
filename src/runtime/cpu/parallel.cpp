#include "runtime/cpu/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <exception>

#include "runtime/cpu/team.hpp"

namespace wootz::runtime {
namespace {

class FallibleWork final : public Work {
 public:
  explicit FallibleWork(const std::function<void(int64_t)>& run) : run_(run) {}

  void run(const Claim& claim) const noexcept override {
    try {
      for (int64_t task = claim.begin; task < claim.end && !has_failed_; ++task) run_(task);
    } catch (...) {
      if (!has_failed_.exchange(true)) failure_ = std::current_exception();
    }
  }

  void rethrow_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  const std::function<void(int64_t)>& run_;
  mutable std::atomic<bool> has_failed_ = false;
  mutable std::exception_ptr failure_;
};

}  // namespace

void for_each_task(int64_t tasks, const std::function<void(int64_t task)>& run) {
  const FallibleWork work(run);
  TeamLease(tasks > 1).run(work, tasks);
  work.rethrow_failure();
}

Bytes read_in_parallel(const ReadOnlyFile& file) {
  Bytes bytes = Bytes::allocate(file.size());
  for_each_task(static_cast<int64_t>(file.size() / read_task_bytes) + 1, [&](int64_t task) {
    const size_t start = task * read_task_bytes;
    file.read(start, {bytes.mutable_data() + start, std::min(read_task_bytes, bytes.size() - start)});
  });
  file.require_unchanged();
  return bytes;
}

}  // namespace wootz::runtime
