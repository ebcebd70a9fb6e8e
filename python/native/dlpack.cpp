#include "dlpack.hpp"

#include <algorithm>

#include "base/dtype.hpp"
#include "frontends/trace/body.hpp"

namespace wootz::python::dlpack {
namespace {

constexpr nb::dlpack::dtype code_of(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  const Code code = dtype == DType::boolean ? Code::Bool
                    : dtype == DType::u8    ? Code::UInt
                    : dtype == DType::bf16  ? Code::Bfloat
                    : is_float(dtype)       ? Code::Float
                                            : Code::Int;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * byte_size(dtype)), 1};
}

std::optional<DType> dtype_of(nb::dlpack::dtype code) {
  static constexpr auto codes = [] {
    std::array<nb::dlpack::dtype, std::size(all_dtypes)> all;
    std::ranges::transform(all_dtypes, all.begin(), code_of);
    return all;
  }();
  const auto found = std::ranges::find(codes, code);
  return found == codes.end() ? std::nullopt : std::optional(all_dtypes[found - codes.begin()]);
}

// None if they are those of a row-major array, which is quicker to borrow.
std::span<const int64_t> strides_of(const Description& description) {
  uint64_t dense = 1;
  for (int axis = description.ndim; description.strides != nullptr && axis-- > 0;) {
    if (static_cast<uint64_t>(description.strides[axis]) != dense)
      return {description.strides, static_cast<size_t>(description.ndim)};
    dense *= description.shape[axis];
  }
  return {};
}

bool is_on_gpu(nb::handle array) {
  const nb::object device = nb::getattr(array, "__dlpack_device__", nb::none());
  return !device.is_none() && nb::object(device()[0]).equal(nb::int_(nb::device::cuda::value));
}

// DLPack has no way to ask which stream a library is working on, but the older CUDA Array Interface says.
std::optional<void*> stream_of(nb::handle array) {
  const nb::object interface = nb::getattr(array, "__cuda_array_interface__", nb::none());
  PyObject* stream =
      PyDict_Check(interface.ptr()) ? PyDict_GetItemString(interface.ptr(), "stream") : nullptr;
  if (stream == nullptr || !PyLong_Check(stream)) return std::nullopt;
  void* handle = PyLong_AsVoidPtr(stream);
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  return handle;
}

nb::object capsule_of(nb::handle array, const nb::dict& options) {
  try {
    return array.attr("__dlpack__")(nb::arg("max_version") = nb::make_tuple(1, 0), **options);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
    return array.attr("__dlpack__")(**options);
  }
}

template <class... Access>
nb::object exchangeable(const Tensor& tensor) {
  const Description from = description_of(tensor);
  const nb::capsule owner(new Tensor(tensor), [](void* kept) noexcept { delete static_cast<Tensor*>(kept); });
  static_assert(sizeof(size_t) == sizeof(int64_t));
  return nb::ndarray<nb::array_api, Access...>(
             from.data, from.ndim, reinterpret_cast<const size_t*>(from.shape), owner, from.strides,
             from.dtype, from.device.device_type, from.device.device_id)
      .cast(nb::rv_policy::reference);
}

}  // namespace

Description description_of(const Tensor& tensor) {
  const int gpu = tensor.gpu();
  return {
      .data = tensor.raw_data(),
      .device = {gpu == trace::no_gpu ? nb::device::cpu::value : nb::device::cuda::value, std::max(gpu, 0)},
      .ndim = static_cast<int32_t>(tensor.rank()),
      .dtype = code_of(tensor.dtype()),
      .shape = const_cast<int64_t*>(tensor.shape().data()),
      .strides = const_cast<int64_t*>(tensor.strides().data())};
}

BorrowedArray borrow(const Description& description, bool is_writable, nb::handle owner) {
  const std::optional<DType> dtype = dtype_of(description.dtype);
  const auto [device, gpu] = description.device;
  if (!dtype || (device != nb::device::cpu::value && (device != nb::device::cuda::value || gpu < 0)))
    return {};
  const std::span<const int64_t> shape(description.shape, description.ndim);
  const std::span<const int64_t> strides = strides_of(description);
  if (description.data == nullptr && std::ranges::count(shape, 0) == 0) return {};
  void* data = static_cast<std::byte*>(description.data) + description.byte_offset;
  BorrowedArray borrowed = {is_writable
                                ? Tensor::borrow(data, *dtype, shape, strides)
                                : Tensor::borrow(static_cast<const void*>(data), *dtype, shape, strides),
                            nb::borrow(owner)};
  if (device == nb::device::cuda::value) trace::Body::of(borrowed.tensor).gpu = gpu;
  return borrowed;
}

BorrowedArray borrow(nb::handle array, bool is_known_writable) {
  constexpr uintptr_t default_stream = 1;
  std::optional<void*> stream;
  nb::object capsule;
  try {
    const nb::dict options;
    if (is_on_gpu(array)) {
      stream = stream_of(array);
      options["stream"] = std::max(reinterpret_cast<uintptr_t>(stream.value_or(nullptr)), default_stream);
    }
    capsule = capsule_of(array, options);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_BufferError) && !error.matches(PyExc_RuntimeError)) throw;
    return {};
  }
  BorrowedArray borrowed = borrow_capsule(capsule, is_known_writable);
  borrowed.stream = stream;
  return borrowed;
}

// The capsule is not marked as used, so it still frees the array in the end.
BorrowedArray borrow_capsule(nb::handle capsule, bool is_known_writable) {
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor") != 0) {
    return borrow(*static_cast<Description*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor")),
                  is_known_writable, capsule);
  }
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned") == 0) return {};
  const auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor_versioned"));
  if (managed->major_version != 1) return {};
  return borrow(managed->tensor, (managed->flags & (Managed::read_only | Managed::copied)) == 0, capsule);
}

nb::object give(const Tensor& tensor) {
  return tensor.is_writable() ? exchangeable(tensor) : exchangeable<nb::ro>(tensor);
}

}  // namespace wootz::python::dlpack
