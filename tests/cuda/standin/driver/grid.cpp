#include "driver/grid.hpp"

#include <bit>
#include <optional>
#include <vector>

#include "driver/faults.hpp"
#include "driver/fiber.hpp"
#include "driver/machine.hpp"
#include "driver/shared_memory.hpp"

standin::Place standin_place;

namespace standin {
namespace {

struct Thread {
  Index index;
  Resumption resumption;  // Null until it first waits.
  // The warp-wide operation that it waits in.
  unsigned mask;
  Combine combine;
  void* record;
};

// Sets of lanes.
struct Warp {
  unsigned alive;
  unsigned ready;
  unsigned meeting;
};

Index index_of(uint64_t flat, Index size) {
  return {static_cast<unsigned>(flat % size.x), static_cast<unsigned>(flat / size.x % size.y),
          static_cast<unsigned>(flat / size.x / size.y)};
}

// A thread that waits hands over directly to the next. One that ends leaves its stack to the next, so a
// kernel in which no thread waits never switches.
class Scheduler {
 public:
  explicit Scheduler(const Grid& grid)
      : grid_(grid),
        threads_(grid.block_size.x * grid.block_size.y * grid.block_size.z),
        warps_((threads_.size() + warp_size - 1) / warp_size) {
    for (size_t i = 0; i < threads_.size(); ++i) threads_[i].index = index_of(i, grid.block_size);
  }

  void run_block(Index block) {
    standin_place.block = block;
    for (Thread& thread : threads_) thread.resumption = nullptr;
    for (size_t i = 0; i < warps_.size(); ++i) {
      const size_t lanes = std::min<size_t>(warp_size, threads_.size() - i * warp_size);
      warps_[i] = {.alive = ~0U >> (warp_size - lanes)};
    }
    stacks_ = 0;
    release_all();
    choose_next();
    standin_switch(&host_, resumption());
    if (failure_) throw Failure(*failure_);
  }

  int barrier(int line, bool vote) {
    if (at_barrier_++ == 0) barrier_line_ = line;
    if (line != barrier_line_) {
      standin_fail(
          fmt::format("threads diverge to barriers at lines {} and {}", barrier_line_, line).c_str());
    }
    votes_ += vote ? 1 : 0;
    if (at_barrier_ == threads_.size()) release_all();
    wait();
    return last_votes_;
  }

  void collective(unsigned mask, Combine combine, void* record) {
    if ((mask & lane_bit()) == 0) standin_fail("a lane is missing from its own mask");
    Thread& thread = threads_[running_];
    thread.mask = mask;
    thread.combine = combine;
    thread.record = record;
    warp().meeting |= lane_bit();
    if ((mask & warp().alive & ~warp().meeting) == 0) try_to_meet(thread);
    wait();
  }

  [[noreturn]] void abandon(CUresult result, const std::string& reason) {
    const auto [thread, block, block_size, grid_size] = standin_place;
    failure_ = {result, fmt::format("{}, in thread ({}, {}, {}) of block ({}, {}, {})", reason, thread.x,
                                    thread.y, thread.z, block.x, block.y, block.z)};
    leave_for(host_);
  }

  bool waited_for_earlier_grids = false;

 private:
  static void run_threads();

  Warp& warp() { return warps_[running_ / warp_size]; }
  unsigned lane_bit() const { return 1U << running_ % warp_size; }
  Thread& lane(int number) { return threads_[running_ / warp_size * warp_size + number]; }

  void release_all() {
    for (Warp& each : warps_) each.ready = each.alive;
    last_votes_ = votes_;
    votes_ = 0;
    at_barrier_ = 0;
    turn_ = 0;
  }

  // Completes this thread's operation if every lane of its mask is in the same one, or has exited.
  void try_to_meet(const Thread& thread) {
    const unsigned lanes = thread.mask & warp().alive;
    if ((lanes & ~warp().meeting) != 0) return;
    void* records[warp_size] = {};
    for (unsigned rest = lanes; rest != 0; rest &= rest - 1) {
      const Thread& other = lane(std::countr_zero(rest));
      if (other.mask != thread.mask || other.combine != thread.combine) return;
      records[std::countr_zero(rest)] = other.record;
    }
    thread.combine(records);
    warp().meeting &= ~lanes;
    warp().ready |= lanes;
  }

  void exit_thread() {
    warp().alive &= ~lane_bit();
    for (unsigned rest = warp().meeting; rest != 0; rest &= (rest - 1) & warp().meeting) {
      try_to_meet(lane(std::countr_zero(rest)));
    }
  }

  // Returns false when the block is done.
  bool choose_next() {
    for (; turn_ < warps_.size(); ++turn_) {
      const size_t number = grid_.reversed ? warps_.size() - 1 - turn_ : turn_;
      const unsigned ready = warps_[number].ready;
      if (ready == 0) continue;
      running_ =
          number * warp_size + (grid_.reversed ? 31 - std::countl_zero(ready) : std::countr_zero(ready));
      warp().ready &= ~lane_bit();
      standin_place.thread = threads_[running_].index;
      return true;
    }
    check_for_deadlock();
    return false;
  }

  void check_for_deadlock() {
    for (size_t i = 0; i < warps_.size(); ++i) {
      if (warps_[i].meeting == 0) continue;
      const Thread& stuck = threads_[i * warp_size + std::countr_zero(warps_[i].meeting)];
      standin_place.thread = stuck.index;
      fault(CUDA_ERROR_LAUNCH_FAILED,
            fmt::format("deadlock: not all lanes of mask {:#x} come to the same operation with that mask",
                        stuck.mask));
    }
    if (at_barrier_ == 0) return;
    fault(CUDA_ERROR_LAUNCH_FAILED, fmt::format("only {} of {} threads reach the barrier at line {}",
                                                at_barrier_, threads_.size(), barrier_line_));
  }

  Resumption resumption() {
    const Resumption saved = threads_[running_].resumption;
    return saved != nullptr ? saved : prepare_fiber(stacks_++, run_threads);
  }

  void wait() {
    Thread& waiting = threads_[running_];
    choose_next();
    if (&waiting != &threads_[running_]) standin_switch(&waiting.resumption, resumption());
  }

  [[noreturn]] static void leave_for(Resumption next) {
    Resumption never = nullptr;
    standin_switch(&never, next);
    __builtin_unreachable();
  }

  const Grid& grid_;
  std::vector<Thread> threads_;
  std::vector<Warp> warps_;
  size_t running_ = 0;  // A thread.
  size_t turn_ = 0;     // How many warps can get no further.
  size_t stacks_ = 0;
  size_t at_barrier_ = 0;
  int barrier_line_ = 0;
  int votes_ = 0;
  int last_votes_ = 0;
  Resumption host_ = nullptr;
  std::optional<Failure> failure_;
};

Scheduler* scheduler = nullptr;

void Scheduler::run_threads() {
  Scheduler& self = *scheduler;
  do {
    self.grid_.kernel->call(self.grid_.arguments);
    self.exit_thread();
    if (!self.choose_next()) leave_for(self.host_);
  } while (self.threads_[self.running_].resumption == nullptr);
  leave_for(self.resumption());
}

}  // namespace

void run_grid(const Grid& grid) {
  const FaultHandlers handlers;
  Scheduler running(grid);
  scheduler = &running;
  standin_place.block_size = grid.block_size;
  standin_place.grid_size = grid.size;
  const uint64_t blocks = uint64_t{grid.size.x} * grid.size.y * grid.size.z;
  for (uint64_t i = 0; i < blocks; ++i) {
    SharedMemory shared(grid);
    running.run_block(index_of(grid.reversed ? blocks - 1 - i : i, grid.size));
    shared.check_margin();
  }
  require(!grid.may_start_early || running.waited_for_earlier_grids, CUDA_ERROR_LAUNCH_FAILED,
          "it may start early, but never executes griddepcontrol.wait");
}

void fault(CUresult result, const std::string& reason) { scheduler->abandon(result, reason); }

}  // namespace standin

using namespace standin;

int standin_barrier(int line, bool vote) { return scheduler->barrier(line, vote); }
void standin_collective(unsigned mask, Combine combine, void* record) {
  scheduler->collective(mask, combine, record);
}
void standin_wait_for_earlier_grids() { scheduler->waited_for_earlier_grids = true; }
void standin_fail(const char* reason) { fault(CUDA_ERROR_LAUNCH_FAILED, reason); }
