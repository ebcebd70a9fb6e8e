// The discrete Fourier transform.

#include <complex>
#include <numbers>

#include "base/error.hpp"
#include "base/joined.hpp"
#include "compiler/ir/evaluation.hpp"
#include "compiler/ir/reference/scalar.hpp"
#include "compiler/ir/type_rule.hpp"

namespace wootz::ir {
namespace {

// exp(-2 pi i k / n) for each k below n.
std::vector<std::complex<double>> roots_of_unity(int64_t n) {
  std::vector<std::complex<double>> roots;
  for (int64_t k = 0; k < n; ++k)
    roots.emplace_back(std::polar(1.0L, -2 * std::numbers::pi_v<long double> * k / n));
  if (n % 2 == 0) roots[n / 2] = -1;  // Exactly, so that the last frequency of a real signal is real.
  return roots;
}

}  // namespace

Shape Fft::result_shape(const Shape& signal) {
  const Size& n = signal.back();
  return joined(without_last(signal, 2), {2, signal.end()[-2] == 1 ? floor_divide(n, 2) + 1 : n});
}

void Fft::check(const TypeRule& rule) const {
  rule.arity(1);
  const auto& [dtype, signal] = rule.operand(0);
  require(contains(Domain::floating, dtype), "it is not defined for {}", dtype);
  require(signal.size() >= 2 && (signal.end()[-2] == 1 || signal.end()[-2] == 2),
          "its operand must be [..., 1, n] or [..., 2, n]");
  rule.not_negative(signal.back() - 1, "its signal is empty");
  rule.result_is({dtype, result_shape(signal)});
}

// By the definition, in double.
Array Fft::evaluate(const Evaluation& node) const {
  const Array signal = reference::pointwise(ScalarOp::convert, DType::f64, node.operands);
  const int64_t n = signal.shape.back();
  const int64_t parts = signal.shape.end()[-2];
  const int64_t frequencies = node.shape.back();
  require(n > 0, "its signal is empty");
  const std::vector<std::complex<double>> roots = roots_of_unity(n);
  Array result = Array::allocate(DType::f64, node.shape);
  for (int64_t row = 0; row * parts * n < signal.element_count(); ++row) {
    const double* const x = signal.elements<double>().data() + row * parts * n;
    double* const y = result.mutable_elements<double>().data() + row * 2 * frequencies;
    for (int64_t k = 0; k < frequencies; ++k) {
      std::complex<double> sum = 0;
      for (int64_t j = 0; j < n; ++j) sum += std::complex(x[j], parts == 2 ? x[n + j] : 0) * roots[j * k % n];
      y[k] = sum.real();
      y[frequencies + k] = sum.imag();
    }
  }
  return reference::pointwise(ScalarOp::convert, node.dtype, {result});
}

// The customary count: 5 n log2(n) for a complex signal, and half that for a real one.
Size Fft::flops(const Graph& graph, const Node& node) const {
  const Shape& signal = graph[node.operands[0]].type.shape;
  const auto stages = static_cast<int64_t>(std::log2(std::max<int64_t>(estimate(signal.back()), 2)));
  return product(signal) * (5 * stages / 2);
}

}  // namespace wootz::ir
