// Asking for a device, and learning what came of it.

#include "devices.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "arguments.hpp"
#include "bindings.hpp"
#include "frontends/trace/gpu_runner.hpp"
#include "runtime/cuda/model.hpp"
#include "runtime/cuda/shared_library.hpp"

namespace wootz::python {

nb::tuple outcome_of(const api::LoadedModel& loaded) {
  const runtime::cuda::Model* on_gpu = loaded.model->gpu();
  return nb::make_tuple(on_gpu == nullptr ? "cpu" : trace::device_text(on_gpu->gpu().index()), loaded.notice,
                        trace::cpu_steps_notice(*loaded.model));
}

void define_devices(nb::module_& module) {
  using runtime::DeviceRequest;
  const auto make = [](DeviceRequest* self, std::string_view name, std::optional<int64_t> gpu_bytes,
                       std::optional<int64_t> gpu_layers, bool tf32) {
    new (self) DeviceRequest(runtime::parse_device(name));
    self->gpu_bytes = gpu_bytes;
    self->gpu_layers = gpu_layers;
    self->tf32 = tf32;
  };
  nb::class_<DeviceRequest>(module, "DeviceRequest")
      .def("__init__", make, nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg());
  module.def("parse_byte_size", api::parse_byte_size);
  module.def("add_library_folder",
             [](const nb::bytes& path) { runtime::cuda::add_library_folder(path_of(path)); });
}

}  // namespace wootz::python
