#include "runtime/device_text.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "runtime/cuda/model.hpp"

namespace wootz::runtime {

std::string device_name(const Model& model) {
  return model.gpu() == nullptr ? "cpu" : fmt::format("cuda:{}", model.gpu()->gpu().index());
}

std::string split_notice(const Model& model) {
  if (model.gpu() == nullptr) return "";
  size_t steps = 0;
  size_t on_gpu = 0;
  for (const cuda::EntrySchedule& entry : model.gpu()->schedule().entries) {
    steps += entry.reasons.size();
    on_gpu += std::ranges::count(entry.reasons, cuda::Reason::on_gpu);
  }
  if (on_gpu == steps) return "";
  return fmt::format("the CPU runs {} of {} steps; 'wootz inspect' with the same device options says why",
                     steps - on_gpu, steps);
}

}  // namespace wootz::runtime
