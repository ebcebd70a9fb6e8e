#pragma once

#include "base/tensor_view.hpp"
#include "runtime/cpu/launch.hpp"
#include "runtime/model.hpp"

namespace wootz::runtime {

// One entry point's steps with their sizes and addresses filled in. It is kept between calls, and each call
// redoes only what changed. Nothing is allocated after construction, but for the temporaries whose sizes
// depend on data.
class Binding {
 public:
  Binding(const Model& model, const Entry& entry, std::span<const Bytes> states, Workspace& workspace);
  Binding(const Binding&) = delete;
  Binding& operator=(const Binding&) = delete;

  // Checks the inputs and works out every size. The accessors below then describe this call.
  void bind_shapes(std::span<const TensorView> inputs);
  void bind_memory(std::span<void* const> inputs, std::span<void* const> outputs, std::byte* arena);
  // In place of that, for a caller that lays memory out itself: an address for each of Entry::buffers.
  void bind_buffers(std::span<void* const> addresses);
  // Cuts the launches into parts for so many threads.
  void bind_threads(int threads);

  // A step after which the executor has a measurement to make, or else a loop.
  struct Pause {
    size_t step = 0;
    std::optional<size_t> measurement;
  };
  const std::vector<Pause>& pauses() const { return pauses_; }
  // Reads the size, and works out all that waited for it. Until then, such an extent of an output is -1.
  void measure(size_t index);
  bool has_just_sized_output(size_t output) const { return output_stages_[output] == stage_; }
  void bind_output(size_t output, void* address);

  std::span<const int64_t> sizes() const { return sizes_; }
  int64_t size(SizeId id) const { return sizes_[id]; }
  std::span<const std::vector<int64_t>> output_shapes() const { return output_shapes_; }
  // The most that any step needs for one thread.
  size_t scratch_bytes() const { return scratch_bytes_; }
  bool has_parallel_step() const { return has_parallel_step_; }
  const CpuLaunch& launch(size_t step) const { return launches_[step]; }

  // How many steps the present call has started. The executor keeps it, to know what a failure has touched.
  size_t steps_begun = 0;

 private:
  // A place in step_buffers_, and the input, output or arena offset that fills it.
  struct Use {
    size_t slot;
    uint32_t index;
  };

  void add_buffer(size_t slot, const Buffer& buffer, std::span<const Bytes> states);
  void set_prefetch_targets();
  bool has_shapes(std::span<const TensorView> inputs) const;
  void bind_sizes(std::span<const TensorView> inputs);
  void evaluate_stage(std::span<const TensorView> inputs, int64_t measured);
  void spread_sizes();

  const Program& program_;
  const Entry& entry_;

  bool sized_ = false;
  std::vector<int64_t> sizes_;
  std::vector<std::vector<int64_t>> output_shapes_;
  size_t scratch_bytes_ = 0;
  bool has_parallel_step_ = false;
  int threads_ = 0;  // What the launches were last cut for, or 0 if sizes have changed since.

  std::vector<Use> input_uses_, output_uses_, arena_uses_;
  std::byte* arena_ = nullptr;  // What arena_uses_ were last filled for.

  std::vector<Pause> pauses_;
  // A stage is a number of measurements. These are empty if the entry point makes none.
  std::vector<uint32_t> size_stages_, output_stages_;
  std::vector<Use> later_arena_uses_;
  std::vector<Bytes> later_arenas_;
  uint32_t stage_ = 0;

  // The arguments of all steps, end to end. Launches point into them.
  std::vector<void*> step_buffers_;
  std::vector<abi::Index> step_sizes_;
  std::vector<CpuLaunch> launches_;
};

}  // namespace wootz::runtime
