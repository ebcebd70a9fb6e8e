#include "runtime/cpu/launch.hpp"

#include <utility>

#include "runtime/cpu/cpu_features.hpp"

namespace wootz::runtime {
namespace {

[[gnu::cold]] void record(Workspace& workspace, const abi::Fault& fault, int64_t task) {
  const std::scoped_lock lock(workspace.fault_mutex);
  if (workspace.fault && workspace.faulting_task < task) return;
  workspace.fault = fault;
  workspace.faulting_task = task;
}

}  // namespace

void CpuLaunch::run(const Claim& claim) const noexcept {
  abi::Fault fault;
  std::byte* scratch = workspace_->scratch.mutable_data() + claim.thread * workspace_->scratch_stride;
  abi::CpuCall call = {buffers_, sizes_, scratch, &fault, parts_, claim.follows, likes_one_stream(), nullptr};
  for (int64_t task = claim.begin; task < claim.end && !workspace_->cancelled.load(std::memory_order_relaxed);
       ++task) {
    if (claim.ends_share && task + 1 == claim.end)
      call.upcoming = upcoming_.data() + claim.thread * upcoming_stride_;
    kernel_(call, task);
    call.follows = true;
    if (fault.check >= 0) record(*workspace_, std::exchange(fault, {}), task);
  }
}

}  // namespace wootz::runtime
