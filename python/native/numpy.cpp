// NumPy's own C interface is many times quicker than DLPack, and it has bfloat16 through ml_dtypes.

#include "arrays.hpp"

#define NPY_NO_DEPRECATED_API NPY_1_23_API_VERSION
#define NPY_TARGET_VERSION NPY_1_23_API_VERSION
#include <numpy/arrayobject.h>

#include "base/error.hpp"
#include "frontends/trace/body.hpp"

namespace wootz::python::numpy {
namespace {

static_assert(std::is_same_v<npy_intp, int64_t>);

constexpr std::pair<int, DType> type_numbers[] = {
    {NPY_FLOAT32, DType::f32},  {NPY_FLOAT64, DType::f64}, {NPY_FLOAT16, DType::f16}, {NPY_INT64, DType::i64},
    {NPY_LONGLONG, DType::i64}, {NPY_INT32, DType::i32},   {NPY_INT16, DType::i16},   {NPY_INT8, DType::i8},
    {NPY_UINT8, DType::u8},     {NPY_BOOL, DType::boolean}};

bool is_bfloat16(const PyTypeObject* type) { return std::string_view(type->tp_name).ends_with("bfloat16"); }

std::optional<DType> dtype_of(const PyArray_Descr* descriptor) {
  for (const auto& [number, dtype] : type_numbers) {
    if (number == descriptor->type_num) return dtype;
  }
  return is_bfloat16(descriptor->typeobj) ? std::optional(DType::bf16) : std::nullopt;
}

// A new reference.
PyArray_Descr* descriptor_of(DType wanted) {
  for (const auto& [number, dtype] : type_numbers) {
    if (dtype == wanted) return PyArray_DescrFromType(number);
  }
  const nb::object module = nb::steal(PyImport_ImportModule("ml_dtypes"));
  PyErr_Clear();
  require(module.is_valid(),
          "a result is bfloat16, which NumPy lacks; install ml_dtypes, or pass torch tensors");
  PyArray_Descr* descriptor = nullptr;
  if (PyArray_DescrConverter(module.attr("bfloat16").ptr(), &descriptor) == 0) throw nb::python_error();
  return descriptor;
}

PyArrayObject* as_array(nb::handle object) { return reinterpret_cast<PyArrayObject*>(object.ptr()); }

nb::object checked(PyObject* created) {
  if (created == nullptr) throw nb::python_error();
  return nb::steal(created);
}

// It is read-only, since an update would not reach the original.
BorrowedArray borrow_copy(nb::handle object, DType dtype) {
  constexpr int flags = NPY_ARRAY_CARRAY | NPY_ARRAY_ENSURECOPY;
  const nb::object copy = checked(PyArray_FromAny(object.ptr(), descriptor_of(dtype), 0, 0, flags, nullptr));
  PyArray_CLEARFLAGS(as_array(copy), NPY_ARRAY_WRITEABLE);
  return numpy::borrow(copy);
}

}  // namespace

void initialize() {
  if (_import_array() < 0) throw nb::python_error();
}

bool is_array(nb::handle object) { return PyArray_Check(object.ptr()); }

bool is_number(nb::handle object) {
  PyObject* pointer = object.ptr();
  return PyArray_IsScalar(pointer, Generic) &&
         (PyArray_IsScalar(pointer, Number) || PyArray_IsScalar(pointer, Bool) ||
          is_bfloat16(Py_TYPE(pointer)));
}

BorrowedArray borrow(nb::handle object) {
  if (!is_array(object)) {
    const std::optional<DType> dtype = numpy::dtype_from(object.type());
    return dtype ? borrow_copy(object, *dtype) : BorrowedArray();
  }
  PyArrayObject* array = as_array(object);
  const std::optional<DType> dtype = dtype_of(PyArray_DESCR(array));
  if (!dtype) return {};
  if (PyArray_ISBYTESWAPPED(array)) return borrow_copy(object, *dtype);

  const auto rank = static_cast<size_t>(PyArray_NDIM(array));
  const std::span<const int64_t> shape(PyArray_DIMS(array), rank);
  int64_t in_elements[trace::max_rank];
  const std::span<const int64_t> strides(in_elements, PyArray_IS_C_CONTIGUOUS(array) ? 0 : rank);
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    const int64_t bytes = PyArray_STRIDES(array)[axis];
    if (bytes % byte_size(*dtype) != 0 && shape[axis] > 1) return borrow_copy(object, *dtype);
    in_elements[axis] = bytes / byte_size(*dtype);
  }
  void* data = PyArray_DATA(array);
  return {PyArray_ISWRITEABLE(array) ? Tensor::borrow(data, *dtype, shape, strides)
                                     : Tensor::borrow(static_cast<const void*>(data), *dtype, shape, strides),
          nb::borrow(object)};
}

nb::object give(const Tensor& tensor) {
  const Dims shape = tensor.shape();
  int64_t strides[trace::max_rank];
  for (size_t axis = 0; axis < shape.size(); ++axis)
    strides[axis] = tensor.strides()[axis] * byte_size(tensor.dtype());
  void* data = tensor.raw_data();
  nb::capsule owner(new Tensor(tensor), [](void* kept) noexcept { delete static_cast<Tensor*>(kept); });
  nb::object array = checked(PyArray_NewFromDescr(&PyArray_Type, descriptor_of(tensor.dtype()),
                                                  static_cast<int>(shape.size()), shape.data(), strides, data,
                                                  tensor.is_writable() ? NPY_ARRAY_WRITEABLE : 0, nullptr));
  if (PyArray_SetBaseObject(as_array(array), owner.release().ptr()) < 0) throw nb::python_error();
  return array;
}

std::optional<DType> dtype_from(nb::handle object) {
  PyArray_Descr* descriptor = nullptr;
  if (PyArray_DescrConverter2(object.ptr(), &descriptor) == 0) PyErr_Clear();
  if (descriptor == nullptr) return std::nullopt;
  const nb::object owned = nb::steal(reinterpret_cast<PyObject*>(descriptor));
  return dtype_of(descriptor);
}

}  // namespace wootz::python::numpy
