#pragma once

#include <nanobind/nanobind.h>

#include <optional>

#include "base/array.hpp"
#include "wootz/tensor.hpp"

// The arrays of NumPy, PyTorch and other DLPack libraries as tensors, and back, without copies.

namespace wootz::python {

namespace nb = nanobind;

// Of the libraries among a call's arguments, the last in this list gets the results.
enum class Library : uint8_t { none, numpy, other, torch };

// `none` for anything but an array or one of NumPy's numbers.
Library library_of(nb::handle object);

// A tensor over an array's memory, which is valid only while `owner` lives.
struct BorrowedArray {
  Tensor tensor;
  nb::object owner;
  // For an array on a GPU that is not PyTorch's: the stream that its library works on, and on which it is
  // ready. If the library does not say, the array is ready on the default stream.
  std::optional<void*> stream;
};
// The tensor is undefined unless the array is on the CPU or on a CUDA GPU, with a dtype that we have.
BorrowedArray borrow(nb::handle array, Library library);
// For errors: "Tensor (torch.complex64, torch.strided, cpu)".
std::string describe(nb::handle object);

// Whether give() can show this tensor as it lies in memory.
bool can_give(const Tensor& tensor, Library library);
// An array that keeps the tensor alive. `example` is one of the library's arrays.
nb::object give(const Tensor& tensor, Library library, nb::handle example = {});

// It shares the array's memory.
Tensor tensor_of(const Array& array);

// From its name, or from a dtype of NumPy or PyTorch.
std::optional<DType> dtype_from(nb::handle object);

// Keeps an object alive, and points to it. Any thread may let go of it, with or without the GIL.
std::shared_ptr<const void> keep_alive(nb::handle object);

namespace numpy {
void initialize();
bool is_array(nb::handle object);
bool is_number(nb::handle object);
BorrowedArray borrow(nb::handle object);
nb::object give(const Tensor& tensor);
std::optional<DType> dtype_from(nb::handle object);
}  // namespace numpy

namespace torch {
bool is_tensor(nb::handle object);
BorrowedArray borrow(nb::handle tensor);
nb::object give(const Tensor& tensor);
// Whether PyTorch would record the gradient of an operation on this tensor.
bool tracks_gradient(nb::handle tensor);
// Whether the tensor has been given other memory since, as by `set_`, which may have freed what it lent.
bool has_moved(const BorrowedArray& borrowed);
// How many writes PyTorch has counted. It counts none for a tensor made in inference mode.
int64_t version_of(nb::handle tensor);
// Counts one, which is how autograd and the users of cached weights learn of it.
void note_write(nb::handle tensor);
}  // namespace torch

}  // namespace wootz::python
