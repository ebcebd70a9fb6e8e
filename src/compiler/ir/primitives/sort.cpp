// Sorting and selection.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.hpp"
#include "base/joined.hpp"
#include "compiler/ir/evaluation.hpp"
#include "compiler/ir/reference/scalar.hpp"
#include "compiler/ir/type_rule.hpp"

namespace wootz::ir {
namespace {

template <class T>
void sort_rows(std::span<const T> keys, int64_t length, bool descending, const Array* ranks,
               const Array& result) {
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
    for (int64_t i = 0; i < count; ++i) {
      const int64_t rank = ranks == nullptr ? i : ranks->elements<int64_t>()[row * count + i];
      result.mutable_elements<int64_t>()[row * count + i] = order[std::clamp<int64_t>(rank, 0, length - 1)];
    }
  }
}

}  // namespace

void Sort::check(const TypeRule& rule) const {
  const bool has_ranks = rule.operand_count() > 1;
  rule.arity(has_ranks ? 2 : 1);
  require(rule.rank() >= 1, "it has no axis to sort");
  TypeRule::takes(ScalarOp::lt, rule.operand(0).dtype);
  const Shape& keys = rule.shape_of(0, rule.rank());
  rule.result_is({DType::i64, joined(without_last(keys, 1), {rule.shape().back()})});
  if (has_ranks) rule.operand_is(1, rule.type());
  const Size& count = rule.shape().back();
  rule.not_negative(keys.back() - (has_ranks ? min(count, 1) : count), "it takes more keys than there are");
}

Array Sort::evaluate(const Evaluation& node) const {
  const Array& keys = node.operands[0];
  const int64_t length = keys.shape.back();
  const Array* const ranks = node.operands.size() > 1 ? &node.operands[1] : nullptr;
  require(node.shape.back() <= length || (ranks != nullptr && length > 0),
          "{} elements cannot be taken from {}", node.shape.back(), length);
  Array result = node.allocate_result();
  const Array wide =
      reference::pointwise(ScalarOp::convert, is_float(keys.dtype) ? DType::f64 : DType::i64, {keys});
  if (is_float(keys.dtype)) {
    sort_rows(wide.elements<double>(), length, descending, ranks, result);
  } else {
    sort_rows(wide.elements<int64_t>(), length, descending, ranks, result);
  }
  return result;
}

}  // namespace wootz::ir
