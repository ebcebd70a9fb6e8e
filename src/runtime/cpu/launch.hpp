#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "base/bytes.hpp"
#include "runtime/cpu/kernel_abi.hpp"
#include "runtime/cpu/sharing.hpp"
#include "runtime/cpu/team.hpp"

namespace wootz::runtime {

// What the launches of one context share while they run.
struct Workspace {
  Bytes scratch;  // One part for each thread.
  size_t scratch_stride = 0;
  // While it is set, no task starts. Only the caller of a run clears it, between steps.
  std::atomic<bool> cancelled = false;

  // The fault of the lowest task that had one, so that errors do not depend on the number of threads.
  std::mutex fault_mutex;
  std::optional<abi::Fault> fault;
  int64_t faulting_task = 0;
};

// A step with its arguments in place. Warm calls leave it unchanged, so it stays in every core's cache.
class CpuLaunch final : public Work {
 public:
  CpuLaunch(abi::Kernel kernel, void* const* buffers, const abi::Index* sizes, Workspace& workspace)
      : kernel_(kernel), buffers_(buffers), sizes_(sizes), workspace_(&workspace) {}

  void run(const Claim& claim) const noexcept override;
  void share(const Sharing& sharing) {
    parts_ = sharing.parts();
    calls_ = sharing.calls();
    upcoming_stride_ = upcoming_.size() / sharing.threads();
  }
  // The weights of the next step that multiplies by some.
  void set_upcoming(std::span<const std::byte> weights) { upcoming_ = weights; }
  int64_t calls() const { return calls_; }
  void* const* buffers() const { return buffers_; }
  const abi::Index* sizes() const { return sizes_; }

 private:
  abi::Kernel kernel_;
  void* const* buffers_;
  const abi::Index* sizes_;
  Workspace* workspace_;
  abi::Index parts_ = 1;
  int64_t calls_ = 0;
  std::span<const std::byte> upcoming_;
  size_t upcoming_stride_ = 0;  // From where one thread starts on them to where the next does.
};

}  // namespace wootz::runtime
