#pragma once

#include <algorithm>
#include <concepts>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "wootz/device.hpp"
#include "wootz/dtype.hpp"
#include "wootz/error.hpp"

// Tensors and their views. The operations on them are in ops.hpp, and tracing is in jit.hpp.

namespace wootz {

namespace trace {
struct Body;
}

// Where an operation was written. Leave these arguments out, and they are the caller's line.
struct SourceLine {
  explicit constexpr SourceLine(const char* file = __builtin_FILE(), int line = __builtin_LINE())
      : file(file), line(line) {}
  static constexpr SourceLine here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return SourceLine(file, line);
  }

  const char* file;  // Must outlive the trace and its handle.
  int line;
};

// Sizes, strides or axes, borrowed for the length of a call: {2, 3}, a vector, or another tensor's shape().
class Dims : public std::span<const int64_t> {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Dims() = default;
  Dims(std::initializer_list<int64_t> values) : span(values.begin(), values.size()) {}
  Dims(const std::vector<int64_t>& values) : span(values) {}
  Dims(std::span<const int64_t> values) : span(values) {}
  // NOLINTEND(google-explicit-constructor)
};

// The C++ types that stand for a dtype. The 16-bit floats have none.
template <class T>
concept Element = std::same_as<T, bool> || std::same_as<T, uint8_t> || std::same_as<T, int8_t> ||
                  std::same_as<T, int16_t> || std::same_as<T, int32_t> || std::same_as<T, int64_t> ||
                  std::same_as<T, float> || std::same_as<T, double>;

template <Element T>
inline constexpr DType dtype_of = std::same_as<T, bool>      ? DType::boolean
                                  : std::same_as<T, uint8_t> ? DType::u8
                                  : std::same_as<T, int8_t>  ? DType::i8
                                  : std::same_as<T, int16_t> ? DType::i16
                                  : std::same_as<T, int32_t> ? DType::i32
                                  : std::same_as<T, int64_t> ? DType::i64
                                  : std::same_as<T, float>   ? DType::f32
                                                             : DType::f64;

class Tensor;

// A tensor or a number, as an argument. A number takes the dtype of the tensors beside it.
// It notes the line too, which an operator has no other way to learn.
struct Operand {
  // NOLINTBEGIN(google-explicit-constructor)
  Operand(const Tensor& tensor, SourceLine line = SourceLine::here()) : tensor(&tensor), line(line) {}
  template <std::integral T>
  Operand(T number, SourceLine line = SourceLine::here())
      : is_bool(std::same_as<T, bool>),
        integer(static_cast<int64_t>(number)),
        real(static_cast<double>(number)),
        line(line) {}
  template <std::floating_point T>
  Operand(T number, SourceLine line = SourceLine::here())
      : is_real(true), real(static_cast<double>(number)), line(line) {}
  // NOLINTEND(google-explicit-constructor)

  // These are not for programs to use, and may change.
  const Tensor* tensor = nullptr;
  bool is_bool = false;
  bool is_real = false;
  int64_t integer = 0;
  double real = 0;
  SourceLine line;
};

// A handle to elements in memory, with a dtype, a shape and strides. Copies and views share the elements.
// Any number of threads may read a tensor; one made inside a trace belongs to that thread until it ends.
// Axes and positions may count from the end. Every mistake throws Error.
class WOOTZ_API Tensor {
 public:
  // Undefined: it stands for an optional argument that is left out.
  Tensor() = default;
  Tensor(const Tensor& other) noexcept;
  Tensor(Tensor&& other) noexcept : body_(std::exchange(other.body_, nullptr)) {}
  // This changes the handle and not the elements, so it is refused for a temporary: see copy_from().
  Tensor& operator=(Tensor other) & noexcept {
    std::swap(body_, other.body_);
    return *this;
  }
  ~Tensor() {
    if (body_ != nullptr) release(body_);
  }

  // With elements that are not initialised.
  static Tensor empty(Dims shape, DType dtype = DType::f32, SourceLine line = SourceLine::here());
  static Tensor full(Dims shape, const Operand& number, DType dtype = DType::f32);
  static Tensor zeros(Dims shape, DType dtype = DType::f32, SourceLine line = SourceLine::here()) {
    return full(shape, {0, line}, dtype);
  }
  // int64: 0, 1, ..., count - 1.
  static Tensor arange(int64_t count, SourceLine line = SourceLine::here());
  // A copy of values in row-major order.
  template <Element T = float>
  static Tensor of(Dims shape, const std::vector<T>& values, SourceLine line = SourceLine::here()) {
    Tensor tensor = for_values(shape, dtype_of<T>, values.size(), line);
    std::copy(values.begin(), values.end(), tensor.data<T>());
    return tensor;
  }

  // Over the caller's memory, which must outlive the tensor, its views and any trace or handle that uses
  // them, unless `owner` keeps it alive. Strides are in elements; none means row-major. Const memory is never
  // written.
  static Tensor borrow(void* data, DType dtype, Dims shape, Dims strides = {},
                       std::shared_ptr<const void> owner = {}, SourceLine line = SourceLine::here());
  static Tensor borrow(const void* data, DType dtype, Dims shape, Dims strides = {},
                       std::shared_ptr<const void> owner = {}, SourceLine line = SourceLine::here());
  template <class T>
    requires Element<std::remove_const_t<T>>
  static Tensor borrow(T* data, Dims shape, Dims strides = {}, SourceLine line = SourceLine::here()) {
    return borrow(data, dtype_of<std::remove_const_t<T>>, shape, strides, {}, line);
  }
  // The same over memory of the GPU with that number. A trace that uses such a tensor runs on that GPU, and
  // leaves all its results there.
  static Tensor borrow_on_gpu(int gpu, void* data, DType dtype, Dims shape, Dims strides = {},
                              std::shared_ptr<const void> owner = {}, SourceLine line = SourceLine::here());

  bool defined() const { return body_ != nullptr; }
  DType dtype() const;
  // For a tensor that a trace computes, these two hold once it has ended. The CPU's number is -1.
  Device device() const;
  int gpu() const;
  // These two are valid while the tensor lives.
  Dims shape() const;
  Dims strides() const;
  int64_t rank() const { return std::ssize(shape()); }
  int64_t size(int64_t axis, SourceLine line = SourceLine::here()) const;
  int64_t element_count() const;
  bool is_contiguous() const;
  bool is_writable() const;

  // Reading elements is an error while a trace has yet to compute or update them.
  // The address of the first element, on the tensor's device. The others lie at strides().
  void* raw_data(SourceLine line = SourceLine::here()) const;
  template <Element T>
  T* data(SourceLine line = SourceLine::here()) const {
    return static_cast<T*>(typed_data(dtype_of<T>, line));
  }
  // The only element. This and to_vector() wait for a GPU, and copy from it.
  template <Element T>
  T item(SourceLine line = SourceLine::here()) const {
    T value = {};
    copy_item(&value, dtype_of<T>, line);
    return value;
  }
  // In row-major order.
  template <Element T>
  std::vector<T> to_vector(SourceLine line = SourceLine::here()) const {
    std::vector<std::conditional_t<std::same_as<T, bool>, uint8_t, T>> values(element_count());
    copy_out(values.data(), dtype_of<T>, line);
    if constexpr (std::same_as<T, bool>) {
      return {values.begin(), values.end()};
    } else {
      return values;
    }
  }

  // Views, which run no kernel.
  Tensor permute(Dims axes, SourceLine line = SourceLine::here()) const;
  Tensor transpose(int64_t a = -2, int64_t b = -1, SourceLine line = SourceLine::here()) const;
  // As start:stop:step in Python, with a positive step.
  Tensor slice(int64_t axis, int64_t start, int64_t stop = INT64_MAX, int64_t step = 1,
               SourceLine line = SourceLine::here()) const;
  // One position along an axis, which disappears.
  Tensor select(int64_t axis, int64_t position, SourceLine line = SourceLine::here()) const;
  Tensor flip(int64_t axis, SourceLine line = SourceLine::here()) const;
  Tensor unsqueeze(int64_t axis, SourceLine line = SourceLine::here()) const;
  Tensor squeeze(int64_t axis, SourceLine line = SourceLine::here()) const;
  Tensor broadcast_to(Dims shape, SourceLine line = SourceLine::here()) const;
  // A view of a contiguous tensor, and a copy of any other. One size may be -1.
  Tensor reshape(Dims shape, SourceLine line = SourceLine::here()) const;

  Tensor clone(SourceLine line = SourceLine::here()) const;
  // These two give the tensor itself if there is nothing to do.
  Tensor contiguous(SourceLine line = SourceLine::here()) const;
  Tensor to(DType dtype, SourceLine line = SourceLine::here()) const;
  // As those, but it reads the elements and has copied them when it returns, so no trace records it.
  Tensor to(Device device, int gpu = 0, SourceLine line = SourceLine::here()) const;

  // In place. The source is broadcast, and is read before anything is written, even if the two overlap.
  const Tensor& copy_from(const Operand& source) const;
  const Tensor& operator+=(const Operand& other) const;
  const Tensor& operator-=(const Operand& other) const;
  const Tensor& operator*=(const Operand& other) const;
  const Tensor& operator/=(const Operand& other) const;

 private:
  friend struct trace::Body;

  static void release(trace::Body* body) noexcept;
  static Tensor for_values(Dims shape, DType dtype, size_t count, SourceLine line);
  void* typed_data(DType dtype, SourceLine line) const;
  void copy_out(void* destination, DType dtype, SourceLine line) const;
  void copy_item(void* destination, DType dtype, SourceLine line) const;

  trace::Body* body_ = nullptr;
};

// Its type: "float32[2, 3]".
WOOTZ_API std::string to_string(const Tensor& tensor);

}  // namespace wootz
