#include "compiler/ir/primitives/winograd.hpp"

#include <cmath>

namespace wootz::ir {
namespace {

// These round several times less than the textbook's 1 and 2, and are still exact in binary. The last point,
// which is not listed, is infinity.
std::vector<double> finite_points(int64_t tile) {
  return tile == 2 ? std::vector<double>{0, 1, -1} : std::vector<double>{0, 0.625, -0.625, 1.5, -1.5};
}

// The lowest power first.
std::vector<double> polynomial_with_roots(const std::vector<double>& roots, size_t coefficients) {
  std::vector<double> result(coefficients);
  result[0] = 1;
  for (const double root : roots) {
    for (size_t i = coefficients; i-- > 0;) result[i] = (i > 0 ? result[i - 1] : 0) - root * result[i];
  }
  return result;
}

}  // namespace

WinogradMatrices::WinogradMatrices(int64_t tile) : output(tile) {
  const std::vector<double> points = finite_points(tile);
  for (const double point : points) {
    std::vector<double> others = points;
    std::erase(others, point);
    double scale = 1;
    for (const double other : others) scale /= point - other;
    input.push_back(polynomial_with_roots(others, points.size() + 1));
    filter.push_back({scale, scale * point, scale * point * point});
    for (int64_t i = 0; i < tile; ++i) output[i].push_back(std::pow(point, i));
  }
  input.push_back(polynomial_with_roots(points, points.size() + 1));
  filter.push_back({0, 0, 1});
  for (int64_t i = 0; i < tile; ++i) output[i].push_back(i + 1 == tile ? 1 : 0);
}

}  // namespace wootz::ir
