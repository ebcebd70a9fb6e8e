#include "compiler/ir/reference/order.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.hpp"
#include "compiler/ir/reference/scalar.hpp"

namespace wootz::ir::reference {
namespace {

template <class T>
void sort_rows(std::span<const T> keys, int64_t length, bool descending, const Array& result) {
  const auto is_less = [](T a, T b) { return a < b || (!std::isnan(a) && std::isnan(b)); };
  const int64_t count = result.shape.back();
  std::vector<int64_t> order(length);
  for (int64_t row = 0; row * count < result.element_count(); ++row) {
    const T* key = keys.data() + row * length;
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, [&](int64_t i, int64_t j) {
      if (is_less(key[i], key[j])) return !descending;
      return is_less(key[j], key[i]) ? descending : i < j;
    });
    std::copy_n(order.begin(), count, result.mutable_elements<int64_t>().begin() + row * count);
  }
}

}  // namespace

Array sorted_positions(const Array& keys, const std::vector<int64_t>& shape, bool descending) {
  const int64_t length = keys.shape.back();
  require(shape.back() <= length, "{} elements cannot be taken from {}", shape.back(), length);
  Array result = Array::allocate(DType::i64, shape);
  const Array wide = pointwise(ScalarOp::convert, is_float(keys.dtype) ? DType::f64 : DType::i64, {keys});
  if (is_float(keys.dtype)) {
    sort_rows(wide.elements<double>(), length, descending, result);
  } else {
    sort_rows(wide.elements<int64_t>(), length, descending, result);
  }
  return result;
}

}  // namespace wootz::ir::reference
