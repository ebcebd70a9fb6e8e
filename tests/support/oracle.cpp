#include "support/oracle.hpp"

#include <algorithm>
#include <cmath>

namespace wootz::test {
namespace {

Array converted(const Array& array, DType dtype) {
  const ir::Node node{.op = ir::Pointwise{ir::ScalarOp::convert},
                      .type = {dtype, {array.shape.begin(), array.shape.end()}}};
  if (array.dtype == dtype) return array;
  const bool direct =
      array.dtype == DType::f32 || dtype == DType::f32 || !(is_half(array.dtype) || is_half(dtype));
  return ir::evaluate(node, {direct ? array : converted(array, DType::f32)});
}

double relative_tolerance(DType dtype) {
  switch (dtype) {
    case DType::f16: return 0x1p-10;
    case DType::bf16: return 0x1p-7;
    case DType::f32: return 64 * 0x1p-23;
    case DType::f64: return 64 * 0x1p-52;
    default: return 0;
  }
}

testing::AssertionResult agree(const Array& actual, const Array& expected) {
  if (actual.dtype != expected.dtype || actual.shape != expected.shape) {
    return testing::AssertionFailure() << "has another dtype or shape";
  }
  if (!is_float(expected.dtype) && actual.bytes.text() != expected.bytes.text()) {
    return testing::AssertionFailure() << "has other integers";
  }
  const Array wide_actual = converted(actual, DType::f64);
  const Array wide_expected = converted(expected, DType::f64);
  const std::span<const double> got = wide_actual.elements<double>();
  const std::span<const double> wanted = wide_expected.elements<double>();
  double largest = 1;
  for (const double value : wanted)
    largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  const double tolerance = largest * relative_tolerance(expected.dtype);
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) continue;
    if (!(std::abs(got[i] - wanted[i]) <= tolerance)) {
      return testing::AssertionFailure() << "has " << got[i] << " for " << wanted[i] << " at " << i;
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace

Array random_array(DType dtype, std::vector<int64_t> shape, std::mt19937& random) {
  const Array values = Array::allocate(DType::f32, std::move(shape));
  for (float& value : values.mutable_elements<float>()) {
    const uint32_t bits = random();
    value = is_float(dtype) ? static_cast<float>(bits) * 0x1p-31F - 1
                            : static_cast<float>(bits % (dtype == DType::boolean ? 2 : 5));
  }
  return converted(values, dtype);
}

std::vector<Array> random_inputs(const ir::Graph& graph, const std::vector<ir::Binding>& sizes,
                                 std::mt19937& random) {
  std::vector<Array> inputs;
  for (const ir::NodeId input : graph.inputs) {
    std::vector<int64_t> shape;
    for (const ir::Size& extent : graph[input].type.shape) shape.push_back(evaluate(extent, sizes));
    inputs.push_back(random_array(graph[input].type.dtype, shape, random));
  }
  return inputs;
}

testing::AssertionResult agree(const std::vector<Array>& actual, const std::vector<Array>& expected) {
  if (actual.size() != expected.size()) return testing::AssertionFailure() << "the number of tensors differs";
  for (size_t i = 0; i < actual.size(); ++i) {
    if (const auto result = agree(actual[i], expected[i]); !result) {
      return testing::AssertionFailure() << "tensor " << i << " " << result.message();
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace wootz::test
