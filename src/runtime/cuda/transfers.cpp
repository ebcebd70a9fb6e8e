#include "runtime/cuda/transfers.hpp"

namespace wootz::runtime::cuda {
namespace {

// The devices that have a buffer's latest contents.
using Holders = uint8_t;
constexpr Holders only(Device device) { return 1 << static_cast<int>(device); }

}  // namespace

std::optional<Device> Ports::home_of(const Buffer& buffer) const {
  if (buffer.space == Buffer::Space::input) return inputs[buffer.index];
  if (buffer.space == Buffer::Space::output) return outputs;
  return std::nullopt;
}

Transfers plan_transfers(const runtime::Entry& entry, const Entry& on_gpu, const std::vector<Split>& splits,
                         const Ports& ports) {
  std::vector<Holders> holders(on_gpu.buffer_bytes.size());
  for (size_t i = 0; i < entry.buffers.size(); ++i) {
    if (entry.buffers[i].space == Buffer::Space::input)
      holders[i] = only(ports.inputs[entry.buffers[i].index]);
  }
  Transfers transfers;
  // What nobody holds is a weight, a state that is where it is used, or not yet written.
  const auto bring = [&](uint32_t buffer, Device to) {
    if (holders[buffer] == 0 || (holders[buffer] & only(to)) != 0) return;
    holders[buffer] |= only(to);
    transfers.back().push_back({buffer, to});
  };

  for (const Split& split : splits) {
    transfers.emplace_back();
    // Also what it writes, since an update keeps the rest of its buffer.
    for_each_buffer(entry, on_gpu, split.whole, split.device,
                    [&](uint32_t buffer) { bring(buffer, split.device); });
    // Of the buffers that outlive a stretch, the CPU's steps write the same as the GPU's.
    for (const Step& step : split.whole.on_gpu.of(on_gpu.steps)) {
      for (const uint32_t buffer : step.results) holders[buffer] = only(split.device);
    }
  }
  transfers.emplace_back();
  for (uint32_t buffer = 0; buffer < entry.buffers.size(); ++buffer) {
    if (const std::optional<Device> home = ports.home_of(entry.buffers[buffer])) bring(buffer, *home);
  }
  return transfers;
}

}  // namespace wootz::runtime::cuda
