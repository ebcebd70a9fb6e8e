// Clusters points with Lloyd's algorithm. Each step is written as plain tensor code and runs as a few fused
// kernels: the differences between every point and every centre are never stored.

#include <cstdio>
#include <random>
#include <vector>

#include <wootz/jit.hpp>

using wootz::Tensor;

namespace {

constexpr int64_t point_count = 100'000;
constexpr int64_t dimensions = 32;
constexpr int64_t clusters = 8;

// Point i lies around a corner of its own, number i % clusters, with a variance of 1 along each axis.
std::vector<float> sample_points() {
  std::mt19937 random(1);
  std::normal_distribution<float> noise;
  std::vector<float> points(point_count * dimensions);
  for (float& coordinate : points) coordinate = noise(random);
  for (int64_t i = 0; i < point_count; ++i) points[i * dimensions + i % clusters] += 10;
  return points;
}

// Moves each centre to the mean of the points nearest to it. Gives their mean squared distance before the
// move.
Tensor step(const Tensor& points, const Tensor& centres) {
  const Tensor distances = sum(pow(points.unsqueeze(1) - centres, 2), {-1});
  const Tensor membership = (argmin(distances) == Tensor::arange(clusters).unsqueeze(1)).to(points.dtype());
  const Tensor counts = sum(membership, {1}, /*keep_axes=*/true);
  centres.copy_from(where(counts > 0, matmul(membership, points) / counts, centres));
  return mean(amin(distances, {1}));
}

}  // namespace

int main() {
  try {
    const std::vector<float> data = sample_points();
    const Tensor points = Tensor::borrow(data.data(), {point_count, dimensions});
    const Tensor centres = points.slice(0, 0, clusters).clone();

    const auto fused_step = wootz::jit(step);
    for (int i = 1; i <= 5; ++i)
      std::printf("step %d: mean squared distance %.2f\n", i, fused_step(points, centres).item<float>());
    std::printf("compiles: %d\n", static_cast<int>(wootz::trace_cache::stats().misses));
    return 0;
  } catch (const wootz::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
