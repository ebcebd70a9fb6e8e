// A call of a model that has steps on a GPU.

#include "runtime/context.hpp"
#include "runtime/cuda/executor.hpp"

namespace wootz::runtime {

class Context::SplitCall final : private GpuStaging {
 public:
  SplitCall(Context& context, size_t entry, const Caller& caller)
      : context_(context),
        entry_(context.model().program().entries[entry]),
        splits_(context.model().gpu()->schedule().entries[entry].splits),
        binding_(*context.bindings_[entry]),
        caller_(caller),
        call_(*context.executor_, entry, caller.stream) {}

  void run(std::span<const TensorView> inputs, std::span<void* const> outputs) {
    context_.stop_if_cancelled();
    call_.bind(binding_, inputs, context_.staging_.stage(entry_, inputs, this), outputs, caller_.outputs);
    for (size_t i = 0; i < splits_.size(); ++i) {
      copy_before(i);
      if (splits_[i].device == Device::cpu) {
        call_.settle();
        context_.run_steps(entry_, binding_, splits_[i].first_step, splits_[i].end_step, &caller_);
      } else if (context_.observer_) {
        observe_split(i);
      } else {
        // A GPU carries on after a failed check, to the end of the split.
        binding_.steps_begun = splits_[i].end_step;
        call_.enqueue_split(i);
      }
    }
    copy_before(splits_.size());
    call_.settle();
    context_.staging_.unstage(entry_, inputs, this);
    call_.end();
    if (context_.poll_) context_.poll_();
  }

 private:
  void copy_to_dense(const TensorView& view, Bytes& dense) override { call_.copy_to_dense(view, dense); }
  void copy_from_dense(const Bytes& dense, const TensorView& view) override {
    call_.copy_from_dense(dense, view);
  }

  void copy_before(size_t split) {
    const size_t step = split < splits_.size() ? splits_[split].first_step : entry_.steps.size();
    for (const cuda::Copy& copy : call_.copies(split)) {
      if (!context_.copy_observer_) {
        call_.enqueue(copy);
        continue;
      }
      const double seconds = call_.timed([&] { call_.enqueue(copy); });
      context_.copy_observer_({step, copy.buffer, copy.to, call_.bytes_of(copy), seconds});
    }
  }

  void observe_split(size_t split) {
    for (size_t i = splits_[split].first_step; i < splits_[split].end_step; ++i) {
      const Step& step = entry_.steps[i];
      binding_.steps_begun = i + 1;
      const double seconds = call_.timed([&] { call_.enqueue_step(split, i); });
      call_.settle();
      context_.stop_if_cancelled();
      std::vector<void*> buffers;
      buffers.reserve(step.buffers.size());
      for (const uint32_t buffer : step.buffers) buffers.push_back(call_.address_on_gpu(buffer));
      context_.observer_(
          {i, 0, binding_.size(step.flops), binding_.size(step.bytes), seconds, buffers, Device::cuda});
    }
  }

  Context& context_;
  const Entry& entry_;
  const std::vector<cuda::Split>& splits_;
  Binding& binding_;
  const Caller& caller_;
  cuda::Executor::GpuCall call_;
};

void Context::execute_split(size_t entry, std::span<const TensorView> inputs, std::span<void* const> outputs,
                            const Caller& caller) {
  SplitCall(*this, entry, caller).run(inputs, outputs);
}

}  // namespace wootz::runtime
