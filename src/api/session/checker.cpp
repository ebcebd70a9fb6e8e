#include "api/session/checker.hpp"

#include "base/error.hpp"

namespace wootz::api {

inspect::Checker open_checker(const std::vector<EntryFile>& entries, compiler::Options options,
                              std::optional<double> tolerance, DeviceChoice& device,
                              const ReadSamples& calibration) {
  for (const EntryFile& entry : entries) {
    require(entry.file.format != ModelFile::Format::package,
            "'{}' is a package, which holds no graph to check its code against; give the .pt2 or ONNX file "
            "that it was "
            "compiled from",
            escaped(entry.file.label));
  }
  options = device.add_gpu_target(std::move(options));
  ir::Module module = import_module(entries, options, calibration);
  return {std::move(module), options, tolerance, device.request()};
}

}  // namespace wootz::api
