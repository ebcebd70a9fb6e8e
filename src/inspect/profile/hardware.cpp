#include "inspect/profile/hardware.hpp"

#include "base/format.hpp"
#include "runtime/cuda/model.hpp"
#include "runtime/device_text.hpp"

namespace wootz::inspect {

Hardware Hardware::of(const runtime::Model& model) {
  return {device_name(model), model.gpu() == nullptr ? "" : model.gpu()->gpu().name()};
}

std::string Hardware::line() const {
  return gpu.empty() ? "" : fmt::format("device   {} ({})\n", device, escaped(gpu));
}

}  // namespace wootz::inspect
