#include "arrays.hpp"

#include <algorithm>

#include "base/dtype.hpp"
#include "dlpack.hpp"
#include "gpu.hpp"

namespace wootz::python {

Library library_of(nb::handle object) {
  if (numpy::is_array(object)) return Library::numpy;
  if (torch::is_tensor(object)) return Library::torch;
  if (numpy::is_number(object)) return Library::numpy;
  // Unlike hasattr, this runs none of the object's code and makes no exception.
  static PyObject* const method = PyUnicode_InternFromString("__dlpack__");
  return _PyType_Lookup(Py_TYPE(object.ptr()), method) != nullptr ? Library::other : Library::none;
}

BorrowedArray borrow(nb::handle array, Library library) {
  switch (library) {
    case Library::numpy: return numpy::borrow(array);
    case Library::other: return dlpack::borrow(array, /*is_known_writable=*/false);
    case Library::torch: return torch::borrow(array);
    case Library::none: break;
  }
  return {};
}

std::string describe(nb::handle object) {
  std::string details;
  for (const char* name : {"dtype", "layout", "device"}) {
    if (!nb::hasattr(object, name)) continue;
    details += details.empty() ? " (" : ", ";
    details += nb::str(nb::handle(object.attr(name))).c_str();
  }
  return nb::str(object.type().attr("__name__")).c_str() + details + (details.empty() ? "" : ")");
}

// Only NumPy is sure to have read-only arrays and negative strides.
bool can_give(const Tensor& tensor, Library library) {
  return library <= Library::numpy ||
         (tensor.is_writable() && std::ranges::all_of(tensor.strides(), [](int64_t s) { return s >= 0; }));
}

nb::object give(const Tensor& tensor, Library library, nb::handle example) {
  if (tensor.device() == Device::cuda) return give_on_gpu(tensor, library, example);
  if (library == Library::torch) return torch::give(tensor);
  if (library == Library::other && example && nb::hasattr(example, "__array_namespace__"))
    return example.attr("__array_namespace__")().attr("from_dlpack")(dlpack::give(tensor));
  return numpy::give(tensor);
}

Tensor tensor_of(const Array& array) {
  return Tensor::borrow(array.bytes.mutable_data(), array.dtype, array.shape, {},
                        std::make_shared<Bytes>(array.bytes));
}

std::optional<DType> dtype_from(nb::handle object) {
  const bool is_name = nb::isinstance<nb::str>(object);
  if (!is_name && std::string_view(Py_TYPE(object.ptr())->tp_name) != "torch.dtype")
    return numpy::dtype_from(object);
  const nb::str text(object);
  const std::string_view name = text.c_str() + (is_name ? 0 : std::size("torch"));
  for (const DType dtype : all_dtypes) {
    if (to_string(dtype) == name) return dtype;
  }
  return std::nullopt;
}

std::shared_ptr<const void> keep_alive(nb::handle object) {
  return {object.inc_ref().ptr(), [](PyObject* kept) {
            if (!nb::is_alive()) return;
            const PyGILState_STATE state = PyGILState_Ensure();
            Py_DECREF(kept);
            PyGILState_Release(state);
          }};
}

}  // namespace wootz::python
