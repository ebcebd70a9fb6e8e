// Where a model has been placed, and where CUDA's libraries are.

#include "devices.hpp"

#include <nanobind/stl/string.h>

#include "arguments.hpp"
#include "bindings.hpp"
#include "frontends/trace/gpu_runner.hpp"
#include "runtime/cuda/model.hpp"
#include "runtime/cuda/shared_library.hpp"

namespace wootz::python {

nb::tuple describe_placement(const api::LoadedModel& loaded) {
  const runtime::cuda::Model* on_gpu = loaded.model->gpu();
  return nb::make_tuple(on_gpu == nullptr ? "cpu" : trace::device_text(on_gpu->gpu().index()), loaded.notice,
                        trace::cpu_steps_notice(*loaded.model));
}

void define_devices(nb::module_& module) {
  module.def("add_library_folder",
             [](const nb::bytes& path) { runtime::cuda::add_library_folder(path_of(path)); });
}

}  // namespace wootz::python
