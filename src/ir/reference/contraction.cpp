#include "ir/reference/contraction.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace wootz::ir::reference {
namespace {

// The elements of `x` whose leading coordinates are these.
std::span<const float> at(const Array& x, std::initializer_list<int64_t> coordinates) {
  std::span<const float> part = x.elements<float>();
  size_t axis = 0;
  for (const int64_t coordinate : coordinates) {
    const size_t size = part.size() / x.shape[axis++];
    part = part.subspan(coordinate * size, size);
  }
  return part;
}

// Appends to `out` the product of `row` and a matrix [row.size(), columns], and gives the end of it.
template <class T>
float* multiply_row(std::span<const T> row, std::span<const float> matrix, int64_t columns, bool packed,
                    float* out) {
  const int64_t width = packed ? panel_width : columns;  // A plain matrix is one wide panel.
  const float* entry = matrix.data();
  for (int64_t first = 0; first < columns; first += width) {
    std::vector<double> sums(width);
    for (const double factor : row) {
      for (double& sum : sums) sum += factor * *entry++;
    }
    for (int64_t i = 0; i < std::min(width, columns - first); ++i) *out++ = static_cast<float>(sums[i]);
  }
  return out;
}

// What the window at one output pixel sees of one group's channels, in the order of the weights' depth.
std::vector<float> patch(const Conv& op, const Array& image, int64_t n, int64_t y, int64_t x, int64_t group) {
  const Window& window = op.window;
  const int64_t channels = image.shape[3] / op.groups;
  std::vector<float> values(window.extent[0] * window.extent[1] * channels);
  for (int64_t i = 0; i < window.extent[0]; ++i) {
    for (int64_t j = 0; j < window.extent[1]; ++j) {
      const int64_t row = y * window.stride[0] + i * window.dilation[0] - window.padding[0];
      const int64_t column = x * window.stride[1] + j * window.dilation[1] - window.padding[1];
      if (row < 0 || row >= image.shape[1] || column < 0 || column >= image.shape[2]) continue;
      std::ranges::copy(at(image, {n, row, column}).subspan(group * channels, channels),
                        values.begin() + (i * window.extent[1] + j) * channels);
    }
  }
  return values;
}

double dot(std::span<const float> a, std::span<const float> b) {
  double sum = 0;
  for (size_t i = 0; i < a.size(); ++i) sum += double{a[i]} * b[i];
  return sum;
}

// Empty if every score is -inf.
std::vector<double> softmax(std::vector<double> scores) {
  if (std::ranges::all_of(scores, [](double score) { return score == -HUGE_VAL; })) return {};
  const double largest = std::ranges::max(scores);
  for (double& score : scores) score = std::exp(score - largest);
  const double total = std::accumulate(scores.begin(), scores.end(), 0.0);
  for (double& score : scores) score /= total;
  return scores;
}

}  // namespace

Array matmul(const Matmul& op, const std::vector<int64_t>& shape, const Array& a, const Array& b) {
  Array result = Array::allocate(DType::f32, shape);
  if (result.element_count() == 0) return result;
  const int64_t rows = shape[shape.size() - 2];
  const int64_t columns = shape.back();
  const int64_t batch = result.element_count() / (rows * columns);
  const Array left{DType::f32, {batch, rows}, a.bytes};
  const Array right{DType::f32, {batch}, b.bytes};

  float* out = result.mutable_elements<float>().data();
  for (int64_t n = 0; n < batch; ++n) {
    for (int64_t row = 0; row < rows; ++row) {
      out = multiply_row(at(left, {n, row}), at(right, {n}), columns, op.packed, out);
    }
  }
  return result;
}

Array conv(const Conv& op, const std::vector<int64_t>& shape, const Array& image, const Array& weights) {
  Array result = Array::allocate(DType::f32, shape);
  float* out = result.mutable_elements<float>().data();
  for (int64_t n = 0; n < shape[0]; ++n) {
    for (int64_t y = 0; y < shape[1]; ++y) {
      for (int64_t x = 0; x < shape[2]; ++x) {
        for (int64_t group = 0; group < op.groups; ++group) {
          out = multiply_row<float>(patch(op, image, n, y, x, group), at(weights, {group}),
                                    shape[3] / op.groups, op.packed, out);
        }
      }
    }
  }
  return result;
}

Array attention(const Attention& op, const std::vector<int64_t>& shape, const std::vector<Array>& operands) {
  const Array& q = operands[0];
  const Array& k = operands[1];
  const Array& v = operands[2];
  Array result = Array::allocate(DType::f32, shape);
  float* out = result.mutable_elements<float>().data();
  for (int64_t n = 0; n < shape[0]; ++n) {
    for (int64_t query = 0; query < shape[1]; ++query) {
      for (int64_t head = 0; head < shape[2]; ++head) {
        const int64_t kv_head = head / (shape[2] / k.shape[1]);
        std::vector<double> scores(op.causal ? std::min(query + 1, k.shape[2]) : k.shape[2]);
        for (int64_t key = 0; key < std::ssize(scores); ++key) {
          scores[key] = op.scale * dot(at(q, {n, head, query}), at(k, {n, kv_head, key}));
          if (operands.size() > 3) scores[key] += at(operands[3], {n, head, query})[key];
        }
        out = multiply_row<double>(softmax(std::move(scores)), at(v, {n, kv_head}), shape[3], false, out);
      }
    }
  }
  return result;
}

}  // namespace wootz::ir::reference
