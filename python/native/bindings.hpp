#pragma once

#include <nanobind/nanobind.h>

#include <vector>

#include "wootz/tensor.hpp"

// The parts of wootz._native. The .pyi files of the package state their types.

namespace wootz::api {
class Session;
}

namespace wootz::python {

namespace nb = nanobind;

void define_options(nb::module_& module);
void define_devices(nb::module_& module);
void define_temporary_folder(nb::module_& module);
void define_model(nb::module_& module);
void define_onnx_file(nb::module_& module);
void define_check(nb::module_& module);
void define_fingerprints(nb::module_& module);
void define_llm(nb::module_& module);
void define_embedder(nb::module_& module);
void define_jit(nb::module_& module);
void define_tensor(nb::module_& module);
void define_state(nb::class_<api::Session>& session);
std::vector<PyType_Slot> operator_slots();
// These two add methods to the tensor's class.
void define_indexing(nb::class_<Tensor>& tensor);
void define_operations(nb::module_& module, nb::class_<Tensor>& tensor);

}  // namespace wootz::python
