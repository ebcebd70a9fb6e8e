#include "compiler/ir/reference/scalar.hpp"

#include <cmath>
#include <cstring>
#include <limits>

#include "base/error.hpp"
#include "base/half.hpp"

namespace wootz::ir::reference {
namespace {

// Calls visitor(T{}) with the C++ type of a dtype that is not just for storage.
template <class Visitor>
auto visit_dtype(DType dtype, Visitor visitor) {
  switch (dtype) {
    case DType::boolean: return visitor(bool{});
    case DType::u8: return visitor(uint8_t{});
    case DType::i8: return visitor(int8_t{});
    case DType::i16: return visitor(int16_t{});
    case DType::i32: return visitor(int32_t{});
    case DType::i64: return visitor(int64_t{});
    case DType::f32: return visitor(float{});
    case DType::f64: return visitor(double{});
    case DType::f16:
    case DType::bf16: break;
  }
  unreachable();
}

// Everything is computed in double or int64_t and then rounded or wrapped. For the basic operations of IEEE
// 754 on float32, that gives the same bits as computing in float32.
template <class T>
using Wide = std::conditional_t<std::is_floating_point_v<T>, double, int64_t>;

// Integers are computed unsigned, where overflow wraps.
double wrapping(double a) { return a; }
uint64_t wrapping(int64_t a) { return static_cast<uint64_t>(a); }

double magnitude(double a) { return std::fabs(a); }
uint64_t magnitude(int64_t a) { return a < 0 ? -wrapping(a) : wrapping(a); }

double quotient(double a, double b) { return a / b; }
uint64_t quotient(int64_t a, int64_t b) {
  require(b != 0, "integer division by zero");
  return b == -1 ? -wrapping(a) : wrapping(a / b);  // The smallest int64 over -1 would trap.
}

double truncated_remainder(double a, double b) { return std::fmod(a, b); }
uint64_t truncated_remainder(int64_t a, int64_t b) { return wrapping(a) - quotient(a, b) * wrapping(b); }

// T is double or int64_t.
template <class T>
T compute(ScalarOp op, T a, T b) {
  constexpr Domain of_the_other_type = std::is_integral_v<T> ? Domain::floating : Domain::bits;
  switch (op) {
#define WOOTZ_SCALAR_OP(name, arity, domain, cost, result, value)                    \
  case ScalarOp::name:                                                               \
    if constexpr (Domain::domain != of_the_other_type) return static_cast<T>(value); \
    break;
#include "compiler/ir/scalar_ops.def"
  }
  unreachable();
}

template <class T>
Wide<T> identity(ScalarOp op) {
  using Limits = std::numeric_limits<T>;
  switch (op) {
    case ScalarOp::add: return 0;
    case ScalarOp::mul: return 1;
    case ScalarOp::min: return Limits::has_infinity ? Limits::infinity() : Limits::max();
    case ScalarOp::max: return Limits::has_infinity ? -Limits::infinity() : Limits::min();
    default: unreachable();
  }
}

template <class To, class From>
To convert(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> && !std::is_same_v<To, bool>) {
    constexpr From limit = sizeof(To) == 8 || std::is_unsigned_v<To> ? 0x1p63 : 0x1p31;
    return static_cast<To>(static_cast<int64_t>(std::abs(value) < limit ? value : -limit));
  } else {
    return static_cast<To>(value);
  }
}

// result[i] = function(operands[i]...), with operands of type T.
template <class Result, class T, class Function, class... Operands>
Array map(DType dtype, Function function, const Array& first, const Operands&... others) {
  Array result = Array::allocate(dtype, first.shape);
  const std::span<Result> out = result.mutable_elements<Result>();
  [&](const auto*... in) {
    for (size_t i = 0; i < out.size(); ++i) out[i] = static_cast<Result>(function(in[i]...));
  }(first.elements<T>().data(), others.template elements<T>().data()...);
  return result;
}

Array convert(const Array& source, DType dtype) {
  if (source.dtype == dtype) return source;
  if (is_half(dtype)) {
    const auto narrow = [&](auto x) { return to_half_bits(dtype, x); };
    return source.dtype == DType::f64 ? map<uint16_t, double>(dtype, narrow, source)
                                      : map<uint16_t, float>(dtype, narrow, source);
  }
  if (is_half(source.dtype)) {
    return map<float, uint16_t>(dtype, [&](uint16_t x) { return from_half_bits(source.dtype, x); }, source);
  }
  return visit_dtype(source.dtype, [&]<class From>(From) {
    return visit_dtype(dtype, [&]<class To>(To) {
      return map<To, From>(dtype, [](From x) { return convert<To>(x); }, source);
    });
  });
}

Array select(const Array& condition, const Array& if_true, const Array& if_false) {
  Array result = Array::allocate(if_true.dtype, if_true.shape);
  const int64_t width = byte_size(result.dtype);
  for (int64_t i = 0; i < condition.element_count(); ++i) {
    const Array& chosen = condition.elements<bool>()[i] ? if_true : if_false;
    std::memcpy(result.bytes.mutable_data() + i * width, chosen.bytes.data() + i * width, width);
  }
  return result;
}

}  // namespace

Array literal(DType dtype, Scalar value) {
  if (is_half(dtype)) return convert(literal(DType::f32, value), dtype);
  Array result = Array::allocate(dtype, {});
  visit_dtype(dtype, [&]<class T>(T) {
    result.mutable_elements<T>()[0] = is_float(dtype) ? convert<T>(value.real) : convert<T>(value.integer);
  });
  return result;
}

Array pointwise(ScalarOp op, DType dtype, const std::vector<Array>& operands) {
  const Array& a = operands.front();
  const Array& b = operands.back();  // A unary operation ignores it.
  if (op == ScalarOp::copy) return a;
  if (op == ScalarOp::convert) return convert(a, dtype);
  if (op == ScalarOp::select) return select(a, operands[1], b);
  if (op == ScalarOp::bit_not && dtype == DType::boolean) {
    return map<bool, bool>(dtype, [](bool x) { return !x; }, a);
  }
  // Folding scales and biases into weights needs these two at the speed of memory.
  if (dtype == DType::f32 && op == ScalarOp::add) return map<float, float>(dtype, std::plus(), a, b);
  if (dtype == DType::f32 && op == ScalarOp::mul) return map<float, float>(dtype, std::multiplies(), a, b);

  return visit_dtype(a.dtype, [&]<class T>(T) {
    const auto computed = [&](Wide<T> x, Wide<T> y) { return compute(op, x, y); };
    return info(op).compares() ? map<bool, T>(dtype, computed, a, b) : map<T, T>(dtype, computed, a, b);
  });
}

Array reduce(ScalarOp op, const Array& source, int axes) {
  Array result = Array::allocate(source.dtype, {source.shape.begin(), source.shape.end() - axes});
  visit_dtype(source.dtype, [&]<class T>(T) {
    const int64_t rows = result.element_count();
    for (int64_t row = 0; row < rows; ++row) {
      const int64_t length = source.element_count() / rows;
      Wide<T> total = identity<T>(op);
      for (const Wide<T> x : source.elements<T>().subspan(row * length, length))
        total = compute(op, total, x);
      result.mutable_elements<T>()[row] = static_cast<T>(total);
    }
  });
  return result;
}

Array multiply(const Array& a, const Array& b, const std::vector<int64_t>& shape, bool packed) {
  Array result = Array::allocate(a.dtype, shape);
  const int64_t rows = shape[shape.size() - 2];
  const int64_t depth = a.shape.back();
  const int64_t columns = shape.back();
  const int64_t width = packed ? panel_width : columns;
  visit_dtype(a.dtype, [&]<class T>(T) {
    using Sum = std::conditional_t<std::is_floating_point_v<T>, double, uint64_t>;
    T* out = result.mutable_elements<T>().data();
    for (int64_t row = 0; row * columns < result.element_count(); ++row) {
      const T* const left = a.elements<T>().data() + row * depth;
      for (int64_t first = 0; first < columns; first += width) {
        const int64_t panel = row / rows * ((columns + width - 1) / width) + first / width;
        const T* right = b.elements<T>().data() + panel * depth * width;
        std::vector<Sum> sums(std::min(width, columns - first));
        for (int64_t k = 0; k < depth; ++k, right += width) {
          for (size_t i = 0; i < sums.size(); ++i)
            sums[i] += static_cast<Sum>(left[k]) * static_cast<Sum>(right[i]);
        }
        for (const Sum sum : sums) *out++ = static_cast<T>(sum);
      }
    }
  });
  return result;
}

Array scan(ScalarOp op, const Array& source) {
  Array result = Array::allocate(source.dtype, source.shape);
  visit_dtype(source.dtype, [&]<class T>(T) {
    Wide<T> total = 0;
    for (int64_t i = 0; i < source.element_count(); ++i) {
      if (i % source.shape.back() == 0) total = identity<T>(op);
      total = compute(op, total, Wide<T>{source.elements<T>()[i]});
      result.mutable_elements<T>()[i] = static_cast<T>(total);
    }
  });
  return result;
}

void combine_element(ScalarOp op, const Array& target, int64_t to, const Array& source, int64_t from) {
  visit_dtype(target.dtype, [&]<class T>(T) {
    T& total = target.mutable_elements<T>()[to];
    total = static_cast<T>(compute(op, Wide<T>{total}, Wide<T>{source.elements<T>()[from]}));
  });
}

}  // namespace wootz::ir::reference
