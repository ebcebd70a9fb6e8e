#include "inspect/check/rounding.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "inspect/check/difference.hpp"

namespace wootz::inspect {

using namespace ir;

namespace {

constexpr uint32_t seeds = 4;
// Small enough that a long, well-conditioned cone stays within the tolerance.
constexpr double noise_per_tolerance = 1.0 / 16;

// The error of a sum is relative to its terms, and not to its result.
bool sums(const Node& node) {
  if (const auto* reduce = node.as<Reduce>()) return reduce->op == ScalarOp::add;
  if (const auto* scan = node.as<Scan>()) return scan->op == ScalarOp::add;
  return traits_of(node.op).sums_products;
}

bool rounds(const Node& node) {
  const auto* pointwise = node.as<Pointwise>();
  return pointwise != nullptr ? info(pointwise->op).result == ScalarOpInfo::Result::rounded : sums(node);
}

}  // namespace

template <class T>
Array Noise::perturbed(const Array& array) {
  Array result{array.dtype, array.shape, Bytes::copy_of(array.bytes.text())};
  for (T& x : result.mutable_elements<T>()) {
    const auto moved = static_cast<T>(x * (1 + size_ * (static_cast<double>(random_()) * 0x1p-31 - 1)));
    if (std::isfinite(moved)) x = moved;
  }
  return result;
}

Array Noise::operator()(const Array& array) {
  if (array.dtype == DType::f32) return perturbed<float>(array);
  return array.dtype == DType::f64 ? perturbed<double>(array) : array;
}

Array evaluate_noisily(const Graph& graph, const Interpreter& interpreter, const Cone& cone, Noise& noise) {
  std::map<NodeId, uint32_t> uses_left;
  for (const NodeId id : cone.nodes) {
    for (const NodeId operand : graph[id].operands) ++uses_left[operand];
  }
  std::map<NodeId, Array> values = cone.known;
  for (const NodeId id : cone.nodes) {
    std::vector<Array> operands;
    for (const NodeId operand : graph[id].operands) {
      operands.push_back(values.at(operand));
      if (--uses_left[operand] == 0) values.erase(operand);
    }
    if (sums(graph[id])) operands[0] = noise(operands[0]);
    const Array result = interpreter.evaluate(id, operands);
    values[id] = rounds(graph[id]) ? noise(result) : result;
  }
  return values.at(cone.last);
}

bool rounding_explains(const Array& actual, const Array& expected, double tolerance,
                       const std::function<Array(Noise& noise)>& recompute) {
  // How far the noise has moved each element.
  std::vector<double> reach(expected.element_count());
  for (uint32_t seed = 0; seed < seeds; ++seed) {
    for (const double sign : {1, -1}) {  // So that one of the two crosses any threshold that is near.
      try {
        Noise noise(seed, sign * noise_per_tolerance * tolerance);
        const Array moved = recompute(noise);
        for (int64_t i = 0; i < std::ssize(reach); ++i)
          reach[i] = std::max(reach[i], distance_at(moved, expected, i));
      } catch (const Error&) {
        continue;  // The noise has moved an index out of range.
      }
    }
  }

  long double of_errors = 0;
  long double of_reach = 0;
  for (int64_t i = 0; i < std::ssize(reach); ++i) {
    const double distance = distance_at(actual, expected, i);
    if (distance == 0 || std::isinf(reach[i])) continue;
    if (is_float(expected.dtype)) {
      of_errors += static_cast<long double>(distance) * distance;
      of_reach += static_cast<long double>(reach[i]) * reach[i];
    } else if (reach[i] == 0) {
      return false;
    }
  }
  return std::sqrt(of_errors) <= 2 * std::sqrt(of_reach);
}

}  // namespace wootz::inspect
