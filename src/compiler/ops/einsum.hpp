#pragma once

#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "compiler/ops/layout.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"

// Sums of products whose axes are named by letters.
namespace wootz::ops {
namespace detail {

// Labels for the axes of an ellipsis, which line up from the right.
inline constexpr std::string_view ellipsis_labels = "0123456789";

// A tensor with a character for each axis.
struct Labelled {
  Value value;
  std::string labels;
};

inline bool has_label(std::string_view labels, char label) { return labels.find(label) != labels.npos; }

// The labels that are, or are not, among `others`.
inline std::string filter_labels(std::string labels, std::string_view others, bool among) {
  std::erase_if(labels, [&](char label) { return has_label(others, label) != among; });
  return labels;
}

inline std::string without_ellipsis(std::string labels, size_t axes) {
  const size_t at = labels.find("...");
  if (at == labels.npos) return labels;
  require(axes <= ellipsis_labels.size(), "the equation does not fit the operands");
  return labels.replace(at, 3, ellipsis_labels.substr(ellipsis_labels.size() - axes));
}

// Sums away the axes that `labels` lacks, and puts the others in its order.
inline Value arranged(const Labelled& x, const std::string& labels) {
  const std::string summed = filter_labels(x.labels, labels, false);
  require(labels.size() + summed.size() == x.labels.size(),
          "the equation's result has an unknown or repeated letter");
  std::vector<int> order;
  for (const char label : labels + summed) order.push_back(static_cast<int>(x.labels.find(label)));
  std::vector<int> last_axes;
  for (auto axis = static_cast<int>(labels.size()); axis < x.value.rank(); ++axis) last_axes.push_back(axis);
  return reduce(ScalarOp::add, permute(x.value, order), last_axes, false);
}

inline Shape extents_of(const Labelled& x, std::string_view labels) {
  Shape shape;
  for (const char label : labels) shape.push_back(x.value.shape()[x.labels.find(label)]);
  return shape;
}

inline Value as_matrices(const Labelled& x, const std::string& batch, const std::string& rows,
                         const std::string& columns) {
  Shape shape = extents_of(x, batch);
  shape.push_back(product(extents_of(x, rows)));
  shape.push_back(product(extents_of(x, columns)));
  return reshape(arranged(x, batch + rows + columns), shape);
}

// Each label once, in the order of its first appearance.
inline std::string distinct_labels(std::string_view labels) {
  std::string once;
  for (const char label : labels) {
    if (!has_label(once, label)) once += label;
  }
  return once;
}

// `x`, whose axes have `labels`, with an axis for each of `wanted`: the diagonal of those that have its
// label.
inline Layout diagonals(Builder& builder, const Layout& x, std::string_view labels, std::string_view wanted) {
  if (wanted == labels) return x;
  Layout layout{.access = {Sizes(wanted.size()), x.access.offset}};
  for (const char label : wanted) layout.shape.push_back(x.shape[labels.find(label)]);
  for (size_t axis = 0; axis < labels.size(); ++axis) {
    const size_t place = wanted.find(labels[axis]);
    builder.guard_equal(layout.shape[place], x.shape[axis], "the sizes of a repeated letter");
    layout.access.strides[place] = layout.access.strides[place] + x.access.strides[axis];
  }
  return layout;
}

// Stretches the axes of size 1 among `labels` to the sizes that they have in `other`.
inline Labelled stretched(const Labelled& x, const Labelled& other, std::string_view labels) {
  Shape shape = x.value.shape();
  for (const char label : labels) {
    Size& extent = shape[x.labels.find(label)];
    if (extent == 1) extent = other.value.shape()[other.labels.find(label)];
  }
  return {broadcast_to(x.value, shape), x.labels};
}

inline Labelled contract(const Labelled& a, const Labelled& b, std::string_view needed) {
  const std::string shared = filter_labels(a.labels, b.labels, true);
  const std::string batch = filter_labels(shared, needed, true);
  const std::string inner = filter_labels(shared, needed, false);
  const std::string rows = filter_labels(filter_labels(a.labels, shared, false), needed, true);
  const std::string columns = filter_labels(filter_labels(b.labels, shared, false), needed, true);
  const Value left = as_matrices(stretched(a, b, inner), batch, rows, inner);
  const Value right = as_matrices(stretched(b, a, inner), batch, inner, columns);
  const Value product = inner.empty() ? left * right : matmul(left, right);

  Shape shape(product.shape().begin(), product.shape().end() - 2);
  std::ranges::copy(extents_of(a, rows), std::back_inserter(shape));
  std::ranges::copy(extents_of(b, columns), std::back_inserter(shape));
  return {reshape(product, shape), batch + rows + columns};
}

// Without an arrow: the ellipsis, then the letters that appear once, in alphabetical order.
inline std::string implicit_result(const std::string& inputs) {
  std::string result = inputs;
  std::erase_if(result, [&](char c) { return c == ',' || c == '.' || std::ranges::count(inputs, c) > 1; });
  std::ranges::sort(result);
  return "..." + result;
}

// A label for each axis of each operand, and of the result.
struct Equation {
  std::vector<std::string> operands;
  std::string result;
};

inline Equation parse_equation(std::string text, const std::vector<int>& ranks) {
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  std::string inputs = text.substr(0, arrow);
  Equation equation{.result = arrow == text.npos ? implicit_result(inputs) : text.substr(arrow + 2)};
  require(std::ranges::count(inputs, ',') + 1 == std::ssize(ranks), "the equation does not fit the operands");

  size_t ellipsis_axes = 0;
  for (const int rank : ranks) {
    const std::string written = inputs.substr(0, inputs.find(','));
    inputs.erase(0, written.size() + 1);
    const std::string labels = without_ellipsis(written, rank + 3 - written.size());
    require(std::ssize(labels) == rank, "the equation does not fit the operands");
    ellipsis_axes = std::max(ellipsis_axes, filter_labels(labels, ellipsis_labels, true).size());
    equation.operands.push_back(labels);
  }
  equation.result = without_ellipsis(equation.result, ellipsis_axes);
  return equation;
}

// Labels for einsum(), one for each axis.
inline std::string letters(char first, int count) {
  require(count <= 26, "it is supported with at most 26 axes");
  std::string labels(count, first);
  std::iota(labels.begin(), labels.end(), first);
  return labels;
}

}  // namespace detail

// As NumPy's, by matmuls from left to right.
inline Value einsum(const std::string& equation, const std::vector<Value>& operands) {
  using namespace detail;
  std::vector<int> ranks;
  for (const Value operand : operands) ranks.push_back(operand.rank());
  const auto [labels, result] = parse_equation(equation, ranks);
  std::vector<Labelled> terms;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Value x = operands[i];
    const std::string once = distinct_labels(labels[i]);
    terms.push_back({read_view(x, diagonals(x.builder(), Layout::dense(x.shape()), labels[i], once)), once});
  }
  Labelled total = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) {
    std::string needed = result;
    for (size_t later = i + 1; later < terms.size(); ++later) needed += terms[later].labels;
    total = contract(total, terms[i], needed);
  }
  require(filter_labels(result, total.labels, false).empty(), "the equation's result has an unknown letter");
  return arranged(total, result);
}

// The result as a view of the only operand, if the equation sums nothing.
inline std::optional<Layout> einsum_view(Builder& builder, const std::string& equation, const Layout& x) {
  const auto [labels, result] = detail::parse_equation(equation, {static_cast<int>(x.shape.size())});
  if (!std::ranges::is_permutation(detail::distinct_labels(labels[0]), result)) return std::nullopt;
  return detail::diagonals(builder, x, labels[0], result);
}

// Sums over pairs of axes, which count from the start. The other axes of `a` come before those of `b`.
inline Value tensordot(Value a, Value b, const std::vector<int>& axes_of_a,
                       const std::vector<int>& axes_of_b) {
  require(axes_of_a.size() == axes_of_b.size(), "the lists of axes differ in length");
  const std::string left = detail::letters('A', a.rank());
  std::string right = detail::letters('a', b.rank());
  for (size_t i = 0; i < axes_of_a.size(); ++i) right[axes_of_b[i]] = left[axes_of_a[i]];
  return einsum(left + "," + right, {a, b});  // Capitals come first in the result.
}

// A factor of a product, which does not vary along the axes that it lacks.
struct PartialFactor {
  Value value;
  std::vector<int> lacked_axes;
};

// The product of the factors, which has `rank` axes, summed over some of them.
inline Value sum_of_products(const std::vector<PartialFactor>& factors, int rank,
                             const std::vector<int>& summed) {
  const auto without = [&](const std::vector<int>& axes) {
    std::string labels = detail::letters('a', rank);
    for (const int axis : axes) std::erase(labels, static_cast<char>('a' + axis));
    return labels;
  };
  std::string equation;
  std::vector<Value> operands;
  for (const auto& [value, lacked_axes] : factors) {
    equation += (operands.empty() ? "" : ",") + without(lacked_axes);
    operands.push_back(value);
  }
  return einsum(equation + "->" + without(summed), operands);
}

}  // namespace wootz::ops
