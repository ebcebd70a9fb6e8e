#include "runtime/package/migration.hpp"

#include "runtime/cuda/arena.hpp"
#include "runtime/package/stored_list.hpp"

namespace wootz::runtime {

void add_stretches(cuda::Program& on_gpu, const std::vector<Entry>& entries) {
  if (on_gpu.entries.size() != entries.size()) fail_damaged("the GPU's entry points are not the CPU's");
  for (size_t i = 0; i < entries.size(); ++i) {
    cuda::Entry& entry = on_gpu.entries[i];
    if (entry.steps.size() != entries[i].steps.size()) fail_damaged("the GPU's steps are not the CPU's");
    entry.slots = cuda::slots_of(entries[i].buffers);
    for (uint32_t index = 0; index < entry.steps.size(); ++index) {
      const Step& twin = entries[i].steps[index];
      cuda::Step& step = entry.steps[index];
      step.buffers = twin.buffers;
      step.flops = twin.flops;
      step.bytes = twin.bytes;
      step.sources = twin.sources;
      step.shares = twin.shares;
      entry.stretches.push_back({{index, index + 1}, {index, index + 1}});
    }
  }
}

}  // namespace wootz::runtime
