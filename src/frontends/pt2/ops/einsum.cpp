#include "frontends/pt2/ops/einsum.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"

namespace wootz::pt2 {
namespace {

using ops::Value;

// Labels for the axes of an ellipsis, which line up from the right.
constexpr std::string_view ellipsis_labels = "0123456789";

// A tensor with a character for each axis.
struct Labelled {
  Value value;
  std::string labels;
};

bool has(std::string_view labels, char label) { return labels.find(label) != labels.npos; }

// The labels that are, or are not, among `others`.
std::string filter(std::string labels, std::string_view others, bool among) {
  std::erase_if(labels, [&](char label) { return has(others, label) != among; });
  return labels;
}

std::string without_ellipsis(std::string labels, size_t axes) {
  const size_t at = labels.find("...");
  if (at == labels.npos) return labels;
  require(axes <= ellipsis_labels.size(), "the equation does not fit the operands");
  return labels.replace(at, 3, ellipsis_labels.substr(ellipsis_labels.size() - axes));
}

// Sums away the axes that `labels` lacks, and puts the others in its order.
Value arranged(const Labelled& x, const std::string& labels) {
  const std::string summed = filter(x.labels, labels, false);
  require(labels.size() + summed.size() == x.labels.size(),
          "the equation's result has an unknown or repeated letter");
  std::vector<int> order;
  for (const char label : labels + summed) order.push_back(static_cast<int>(x.labels.find(label)));
  std::vector<int> last_axes;
  for (auto axis = static_cast<int>(labels.size()); axis < x.value.rank(); ++axis) last_axes.push_back(axis);
  return ops::reduce(ir::ScalarOp::add, ops::permute(x.value, order), last_axes, false);
}

ir::Shape extents(const Labelled& x, std::string_view labels) {
  ir::Shape shape;
  for (const char label : labels) shape.push_back(x.value.shape()[x.labels.find(label)]);
  return shape;
}

Value as_matrices(const Labelled& x, const std::string& batch, const std::string& rows,
                  const std::string& columns) {
  ir::Shape shape = extents(x, batch);
  shape.push_back(ir::product(extents(x, rows)));
  shape.push_back(ir::product(extents(x, columns)));
  return ops::reshape(arranged(x, batch + rows + columns), shape);
}

// Each label once, in the order of its first appearance.
std::string distinct(std::string_view labels) {
  std::string once;
  for (const char label : labels) {
    if (!has(once, label)) once += label;
  }
  return once;
}

// `x`, whose axes have `labels`, with an axis for each of `wanted`: the diagonal of those that have its
// label.
Tensor diagonals(const Tensor& x, std::string_view labels, std::string_view wanted) {
  if (wanted == labels) return x.as_new_object();
  Layout layout{.access = {std::vector<ir::Size>(wanted.size()), x.layout().access.offset}};
  for (const char label : wanted) layout.shape.push_back(x.shape()[labels.find(label)]);
  for (size_t axis = 0; axis < labels.size(); ++axis) {
    const size_t place = wanted.find(labels[axis]);
    x.builder().guard_equal(layout.shape[place], x.shape()[axis], "the sizes of a repeated letter");
    layout.access.strides[place] = layout.access.strides[place] + x.layout().access.strides[axis];
  }
  return x.with_layout(std::move(layout));
}

// Stretches the axes of size 1 among `labels` to the sizes that they have in `other`.
Labelled stretched(const Labelled& x, const Labelled& other, std::string_view labels) {
  ir::Shape shape = x.value.shape();
  for (const char label : labels) {
    ir::Size& extent = shape[x.labels.find(label)];
    if (extent == 1) extent = other.value.shape()[other.labels.find(label)];
  }
  return {ops::broadcast_to(x.value, shape), x.labels};
}

Labelled contract(const Labelled& a, const Labelled& b, std::string_view needed) {
  const std::string shared = filter(a.labels, b.labels, true);
  const std::string batch = filter(shared, needed, true);
  const std::string inner = filter(shared, needed, false);
  const std::string rows = filter(filter(a.labels, shared, false), needed, true);
  const std::string columns = filter(filter(b.labels, shared, false), needed, true);
  const Value left = as_matrices(stretched(a, b, inner), batch, rows, inner);
  const Value right = as_matrices(stretched(b, a, inner), batch, inner, columns);
  const Value product = inner.empty() ? left * right : ops::matmul(left, right);

  ir::Shape shape(product.shape().begin(), product.shape().end() - 2);
  std::ranges::copy(extents(a, rows), std::back_inserter(shape));
  std::ranges::copy(extents(b, columns), std::back_inserter(shape));
  return {ops::reshape(product, shape), batch + rows + columns};
}

// Without an arrow: the ellipsis, then the letters that appear once, in alphabetical order.
std::string implicit_result(const std::string& inputs) {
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

Equation parse(std::string text, const std::vector<int>& ranks) {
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
    ellipsis_axes = std::max(ellipsis_axes, filter(labels, ellipsis_labels, true).size());
    equation.operands.push_back(labels);
  }
  equation.result = without_ellipsis(equation.result, ellipsis_axes);
  return equation;
}

}  // namespace

std::optional<Tensor> einsum_view(const std::string& equation, const Tensor& x) {
  const auto [labels, result] = parse(equation, {x.rank()});
  if (!std::ranges::is_permutation(distinct(labels[0]), result)) return std::nullopt;
  return diagonals(x, labels[0], result);
}

Value einsum(const std::string& equation, const std::vector<Value>& operands) {
  std::vector<int> ranks;
  for (const Value operand : operands) ranks.push_back(operand.rank());
  const auto [labels, result] = parse(equation, ranks);
  std::vector<Labelled> terms;
  for (size_t i = 0; i < operands.size(); ++i) {
    const std::string once = distinct(labels[i]);
    terms.push_back({diagonals(Tensor(operands[i]), labels[i], once).read(), once});
  }

  Labelled total = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) {
    std::string needed = result;
    for (size_t later = i + 1; later < terms.size(); ++later) needed += terms[later].labels;
    total = contract(total, terms[i], needed);
  }
  require(filter(result, total.labels, false).empty(), "the equation's result has an unknown letter");
  return arranged(total, result);
}

}  // namespace wootz::pt2
