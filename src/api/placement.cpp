#include "api/placement.hpp"

#include "base/error.hpp"
#include "inspect/names.hpp"
#include "runtime/cuda/model.hpp"
#include "runtime/cuda/transfers.hpp"
#include "runtime/device_text.hpp"

namespace wootz::api {
namespace {

namespace cuda = runtime::cuda;
using inspect::bytes_text;
using inspect::device_text;

Placement with_copies(const runtime::Program& program, Placement placement) {
  for (size_t i = 0; i < program.entries.size(); ++i) {
    const runtime::Entry& entry = program.entries[i];
    const cuda::Entry& on_gpu = program.cuda->entries[i];
    const std::vector<int64_t> sizes = cuda::largest_sizes(entry);
    const std::vector<std::string> names = inspect::buffer_names(program, i);
    const cuda::Ports ports = {std::vector(entry.inputs.size(), Device::cpu)};
    auto& crossings = placement.copies.emplace_back();
    for (const auto& copies : plan_transfers(entry, on_gpu, placement.schedule.entries[i].splits, ports)) {
      crossings.emplace_back();
      for (const auto& [buffer, to] : copies)
        crossings.back().push_back({names[buffer], to, sizes[on_gpu.buffer_bytes[buffer]]});
    }
  }
  return placement;
}

std::string steps_text(size_t first, size_t end) {
  return end == first + 1 ? fmt::format("step {}", first) : fmt::format("steps {} to {}", first, end - 1);
}

std::string copies_text(const std::vector<Placement::Copy>& copies) {
  std::string text;
  for (const auto& [value, to, bytes] : copies)
    text += fmt::format("  copy    to {}: {} ({})\n", device_text(to), escaped(value), bytes_text(bytes));
  return text;
}

// Two lines for each run of steps with one reason.
std::string reasons_text(const runtime::Program& program, size_t entry, const cuda::EntrySchedule& schedule,
                         const cuda::Split& split) {
  const auto reason = [&](size_t step) {
    return reason_text(schedule.reasons[step], program.cuda->entries[entry].steps[step]);
  };
  const auto name = [&](size_t step) { return escaped(inspect::operation_name(program, entry, step)); };
  std::string text;
  for (size_t first = split.first_step, end = first; first < split.end_step; first = end) {
    const std::string shared = reason(first);
    while (end < split.end_step && reason(end) == shared) ++end;
    text += fmt::format("{:<10}{} ({}{})\n{:12}since {}\n", first == split.first_step ? "  cpu" : "",
                        steps_text(first, end), name(first), end > first + 1 ? " to " + name(end - 1) : "",
                        "", shared);
  }
  return text;
}

}  // namespace

std::optional<Placement> Placement::of(const runtime::Model& model) {
  const cuda::Model* on_gpu = model.gpu();
  if (on_gpu == nullptr) return std::nullopt;
  return with_copies(model.program(), {device_name(model), on_gpu->gpu().name(), on_gpu->request().gpu_bytes,
                                       on_gpu->schedule()});
}

Placement Placement::planned(const runtime::Program& program, const runtime::DeviceRequest& request) {
  require(program.cuda != nullptr, "the model has no code for a GPU; compile it again with the target cuda");
  return with_copies(program,
                     {"cuda", "", request.gpu_bytes, cuda::schedule(program, cuda::budget_of(request))});
}

std::string describe(const runtime::Program& program, const Placement& placement) {
  const cuda::Schedule& schedule = placement.schedule;
  std::string text = "device    " + placement.device;
  if (!placement.gpu.empty()) text += fmt::format(" ({})", escaped(placement.gpu));
  if (placement.budget_bytes) text += ", with a budget of " + bytes_text(*placement.budget_bytes);
  text += fmt::format("\n  weights {}\n  state   {}\n  working up to {}\n", bytes_text(schedule.weight_bytes),
                      bytes_text(schedule.state_bytes), bytes_text(schedule.working_bytes));
  for (size_t entry = 0; entry < program.entries.size(); ++entry) {
    text += fmt::format("splits of {}\n", escaped(program.entries[entry].name));
    const std::vector<cuda::Split>& splits = schedule.entries[entry].splits;
    for (size_t i = 0; i < splits.size(); ++i) {
      text += copies_text(placement.copies[entry][i]);
      text += splits[i].device == Device::cpu
                  ? reasons_text(program, entry, schedule.entries[entry], splits[i])
                  : fmt::format("  cuda    {}\n", steps_text(splits[i].first_step, splits[i].end_step));
    }
    text += copies_text(placement.copies[entry].back());
  }
  return text;
}

}  // namespace wootz::api
