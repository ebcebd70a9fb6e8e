#include "pt2/ops/einsum.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "ir/math_ops.hpp"
#include "ir/nn_ops.hpp"
#include "ir/shape_ops.hpp"

namespace wootz::pt2 {
namespace {

using ir::Value;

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
  return ir::reduce(ir::ScalarOp::add, ir::permute(x.value, order), last_axes, false);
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
  return ir::reshape(arranged(x, batch + rows + columns), shape);
}

// Takes the diagonal of the axes that share a label.
Labelled without_repeats(Value x, const std::string& labels) {
  const std::vector<ir::Size> strides = ir::dense_strides(x.shape());
  std::string distinct;
  ir::Shape shape;
  ir::Access access;
  for (size_t axis = 0; axis < labels.size(); ++axis) {
    if (const size_t earlier = distinct.find(labels[axis]); earlier != distinct.npos) {
      x.builder().guard_equal(shape[earlier], x.shape()[axis], "the sizes of a repeated letter");
      access.strides[earlier] = access.strides[earlier] + strides[axis];
      continue;
    }
    distinct += labels[axis];
    shape.push_back(x.shape()[axis]);
    access.strides.push_back(strides[axis]);
  }
  return {distinct == labels ? x : ir::view(x, shape, access), distinct};
}

// Stretches the axes of size 1 among `labels` to the sizes that they have in `other`.
Labelled stretched(const Labelled& x, const Labelled& other, std::string_view labels) {
  ir::Shape shape = x.value.shape();
  for (const char label : labels) {
    ir::Size& extent = shape[x.labels.find(label)];
    if (extent == 1) extent = other.value.shape()[other.labels.find(label)];
  }
  return {ir::broadcast_to(x.value, shape), x.labels};
}

Labelled contract(const Labelled& a, const Labelled& b, std::string_view needed) {
  const std::string shared = filter(a.labels, b.labels, true);
  const std::string batch = filter(shared, needed, true);
  const std::string inner = filter(shared, needed, false);
  const std::string rows = filter(filter(a.labels, shared, false), needed, true);
  const std::string columns = filter(filter(b.labels, shared, false), needed, true);
  const Value left = as_matrices(stretched(a, b, inner), batch, rows, inner);
  const Value right = as_matrices(stretched(b, a, inner), batch, inner, columns);
  const Value product = inner.empty() ? left * right : ir::matmul(left, right);

  ir::Shape shape(product.shape().begin(), product.shape().end() - 2);
  std::ranges::copy(extents(a, rows), std::back_inserter(shape));
  std::ranges::copy(extents(b, columns), std::back_inserter(shape));
  return {ir::reshape(product, shape), batch + rows + columns};
}

// Without an arrow: the ellipsis, then the letters that appear once, in alphabetical order.
std::string implicit_result(const std::string& inputs) {
  std::string result = inputs;
  std::erase_if(result, [&](char c) { return c == ',' || c == '.' || std::ranges::count(inputs, c) > 1; });
  std::ranges::sort(result);
  return "..." + result;
}

}  // namespace

Value einsum(std::string equation, const std::vector<Value>& operands) {
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  std::string inputs = equation.substr(0, arrow);
  std::string result = arrow == equation.npos ? implicit_result(inputs) : equation.substr(arrow + 2);
  require(std::ranges::count(inputs, ',') + 1 == std::ssize(operands),
          "the equation does not fit the operands");

  std::vector<Labelled> terms;
  size_t ellipsis_axes = 0;
  for (const Value operand : operands) {
    const std::string written = inputs.substr(0, inputs.find(','));
    inputs.erase(0, written.size() + 1);
    const std::string labels = without_ellipsis(written, operand.rank() + 3 - written.size());
    require(std::ssize(labels) == operand.rank(), "the equation does not fit the operands");
    ellipsis_axes = std::max(ellipsis_axes, filter(labels, ellipsis_labels, true).size());
    terms.push_back(without_repeats(operand, labels));
  }
  result = without_ellipsis(result, ellipsis_axes);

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
