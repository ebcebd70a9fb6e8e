#include "compiler/ir/reference/contraction.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/half.hpp"
#include "compiler/ir/primitives/quantized_panels.hpp"
#include "compiler/ir/primitives/winograd.hpp"
#include "compiler/ir/reference/scalar.hpp"

namespace wootz::ir::reference {
namespace {

Array widened(const Array& x) {
  return x.dtype == DType::f32 ? x : pointwise(ScalarOp::convert, DType::f32, {x});
}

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

// The weights of a matmul or of one group of a convolution: [depth, columns], or the panels of that.
struct Matrix {
  std::span<const float> elements;
  int64_t depth = 0;
  int64_t columns = 0;
  bool packed = false;
  bool paired = false;
  int64_t skipped = 0;  // Rows that are stored before these.
};

using PanelRow = std::array<double, panel_width>;

// The columns from `first` on, with zeros past the last.
std::vector<PanelRow> panel_at(const Matrix& matrix, int64_t first) {
  std::vector<PanelRow> panel(matrix.depth);
  for (int64_t k = 0; k < matrix.depth; ++k) {
    if (matrix.paired) {
      const float* pairs = &matrix.elements[first * matrix.depth + k / 2 * 2 * panel_width];
      for (int64_t i = 0; i < panel_width; ++i) panel[k][i] = pairs[2 * i + k % 2];
      continue;
    }
    const int64_t row = matrix.skipped + k;
    const int64_t start = matrix.packed ? first * (matrix.skipped + matrix.depth) + row * panel_width
                                        : row * matrix.columns + first;
    std::copy_n(&matrix.elements[start], std::min(panel_width, matrix.columns - first), panel[k].begin());
  }
  return panel;
}

// left [rows, depth] times the matrix, into rows that are `stride` apart. It goes a panel at a time, so that
// the sums stay in registers.
void multiply(std::span<const float> left, int64_t rows, const Matrix& matrix, float* out, int64_t stride) {
  for (int64_t first = 0; first < matrix.columns; first += panel_width) {
    const std::vector<PanelRow> panel = panel_at(matrix, first);
    for (int64_t row = 0; row < rows; ++row) {
      PanelRow sums{};
      for (int64_t k = 0; k < matrix.depth; ++k) {
        const double factor = left[row * matrix.depth + k];
#pragma GCC unroll 16
        for (int64_t i = 0; i < panel_width; ++i) sums[i] += factor * panel[k][i];
      }
      std::copy_n(sums.begin(), std::min(panel_width, matrix.columns - first), out + row * stride + first);
    }
  }
}

// What the window at one output pixel sees of one group's channels, in the order of the weights' depth.
// `values` starts as zeros.
void read_patch(const Conv& op, const Array& image, int64_t n, int64_t y, int64_t x, int64_t group,
                float* values) {
  const Window& window = op.window;
  const int64_t channels = image.shape[3] / op.groups;
  for (int64_t i = 0; i < window.extent[0]; ++i) {
    for (int64_t j = 0; j < window.extent[1]; ++j) {
      const int64_t row = y * window.stride[0] + i * window.dilation[0] - window.padding[0];
      const int64_t column = x * window.stride[1] + j * window.dilation[1] - window.padding[1];
      if (row < 0 || row >= image.shape[1] || column < 0 || column >= image.shape[2]) continue;
      std::ranges::copy(at(image, {n, row, column}).subspan(group * channels, channels),
                        values + (i * window.extent[1] + j) * channels);
    }
  }
}

// side * x * side^T, for each of the channels of a square `x`, which has them last.
std::vector<double> transformed(const WinogradMatrices::Matrix& side, std::vector<double> x,
                                size_t channels) {
  const size_t from = side[0].size();
  for (const size_t lines : {from, side.size()}) {  // Each round also transposes.
    std::vector<double> next(lines * side.size() * channels);
    for (size_t i = 0; i < next.size(); ++i) {
      const std::vector<double>& row = side[i / channels % side.size()];
      const size_t line = i / channels / side.size();
      for (size_t k = 0; k < from; ++k) next[i] += row[k] * x[(k * lines + line) * channels + i % channels];
    }
    x = std::move(next);
  }
  return x;
}

Array winograd_conv(const Conv& op, const std::vector<int64_t>& shape, const Array& image,
                    const Array& weights) {
  const WinogradMatrices matrices(op.winograd);
  const int64_t tile = op.winograd;
  const int64_t side = winograd_points(tile);
  const int64_t channels = image.shape[3];
  const int64_t filters = shape[3];
  const Conv patches{
      .window = {.extent = {side, side}, .stride = {tile, tile}, .padding = op.window.padding}};
  const Matrix matrix{at(weights, {0}), side * side * channels, filters, op.packed};
  std::vector<std::vector<PanelRow>> panels;
  for (int64_t first = 0; first < filters; first += panel_width) panels.push_back(panel_at(matrix, first));

  Array result = Array::allocate(DType::f32, shape);
  float* const out = result.mutable_elements<float>().data();
  const auto convolve_tile = [&](int64_t n, int64_t y, int64_t x) {
    std::vector<float> patch(matrix.depth);
    read_patch(patches, image, n, y / tile, x / tile, 0, patch.data());
    const std::vector<double> points = transformed(matrices.input, {patch.begin(), patch.end()}, channels);
    for (int64_t first = 0; first < filters; first += panel_width) {
      std::vector<double> sums(side * side * panel_width);
      for (int64_t k = 0; k < matrix.depth; ++k) {
        const PanelRow& row = panels[first / panel_width][k];
        for (int64_t i = 0; i < panel_width; ++i) sums[k / channels * panel_width + i] += points[k] * row[i];
      }
      sums = transformed(matrices.output, std::move(sums), panel_width);
      for (int64_t i = 0; i < tile * tile; ++i) {
        if (y + i / tile >= shape[1] || x + i % tile >= shape[2]) continue;
        const int64_t pixel = (n * shape[1] + y + i / tile) * shape[2] + x + i % tile;
        std::copy_n(&sums[i * panel_width], std::min(panel_width, filters - first),
                    out + pixel * filters + first);
      }
    }
  };
  for (int64_t n = 0; n < shape[0]; ++n) {
    for (int64_t y = 0; y < shape[1]; y += tile) {
      for (int64_t x = 0; x < shape[2]; x += tile) convolve_tile(n, y, x);
    }
  }
  return result;
}

// Rounds a block to whole numbers of at most this magnitude, and gives their scale.
float round_block(std::span<float> block, float limit) {
  float reach = 0x1p-93F;  // Enough for a scale that is not subnormal.
  for (const float x : block) reach = std::isnan(x) || std::abs(x) > reach ? std::abs(x) : reach;
  for (float& x : block) x = std::nearbyint(x * (limit / reach));
  return reach * (1 / limit / float_sum_unit);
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

std::vector<double> attention_weights(const Attention& op, const std::vector<double>& scores) {
  std::vector<double> weights = softmax(scores);
  if (op.keeps_nan && weights.empty()) weights.assign(scores.size(), NAN);
  // A weight of 0 still passes on a value that is not finite.
  if (weights.empty() || (op.drops_nan && std::isnan(weights[0]))) weights.assign(scores.size(), 0);
  return weights;
}

// Appends the sum of the first rows of `matrix`, each times its weight, to `out`, and gives the end of it.
float* mix_rows(const std::vector<double>& weights, std::span<const float> matrix, int64_t columns,
                float* out) {
  std::vector<double> sums(columns);
  const float* entry = matrix.data();
  for (const double weight : weights) {
    for (double& sum : sums) sum += weight * *entry++;
  }
  return std::ranges::copy(sums, out).out;
}

// The logarithm of the sum of exp(score), but at least the lowest float.
float log_of_total(const std::vector<double>& scores) {
  const double lowest = std::numeric_limits<float>::lowest();
  double largest = lowest;
  for (const double score : scores) largest = std::max(largest, score);
  double total = 0;
  for (const double score : scores) total += std::exp(score - largest);
  return static_cast<float>(std::max(largest + std::log(total), lowest));
}

}  // namespace

Array matmul(const Matmul& op, const std::vector<int64_t>& shape, const Array& a, const Array& b) {
  Array result = Array::allocate(DType::f32, shape);
  if (result.element_count() == 0) return result;
  const int64_t rows = shape[shape.size() - 2];
  const int64_t columns = shape.back();
  const int64_t batch = result.element_count() / (rows * columns);
  const Array left{DType::f32, {batch}, widened(a).bytes};
  const Array right{DType::f32, {batch}, widened(b).bytes};

  float* out = result.mutable_elements<float>().data();
  for (int64_t n = 0; n < batch; ++n) {
    multiply(at(left, {n}), rows, {at(right, {n}), a.shape.back(), columns, op.packed, op.paired},
             out + n * rows * columns, columns);
  }
  return result;
}

Array conv(const Conv& op, const std::vector<int64_t>& shape, const Array& image, const Array& weights) {
  if (image.dtype != DType::f32 || weights.dtype != DType::f32)
    return conv(op, shape, widened(image), widened(weights));
  const int64_t points =
      op.winograd == 0 ? 0 : winograd_points(op.winograd) * winograd_points(op.winograd) * image.shape[3];
  if (op.winograd != 0 && weights.shape.end()[-2] == points) return winograd_conv(op, shape, image, weights);
  constexpr int64_t pixels_at_once = 128;
  Array result = Array::allocate(DType::f32, shape);
  const int64_t pixels = shape[0] * shape[1] * shape[2];
  const int64_t depth = op.window.extent[0] * op.window.extent[1] * (image.shape[3] / op.groups);
  const int64_t filters = shape[3] / op.groups;

  float* out = result.mutable_elements<float>().data();
  for (int64_t first = 0; first < pixels; first += pixels_at_once) {
    const int64_t count = std::min(pixels_at_once, pixels - first);
    for (int64_t group = 0; group < op.groups; ++group) {
      std::vector<float> patches(count * depth);
      for (int64_t pixel = first; pixel < first + count; ++pixel) {
        read_patch(op, image, pixel / shape[2] / shape[1], pixel / shape[2] % shape[1], pixel % shape[2],
                   group, patches.data() + (pixel - first) * depth);
      }
      multiply(patches, count, {at(weights, {group}), depth, filters, op.packed, op.paired, points},
               out + first * shape[3] + group * filters, shape[3]);
    }
  }
  return result;
}

Array integer_conv(const Conv& op, const std::vector<int64_t>& shape, const Array& image,
                   const Array& weights) {
  const Window& window = op.window;
  const int64_t channels = image.shape[3] / op.groups;
  const int64_t filters = shape[3] / op.groups;
  const auto sum = [&](int64_t n, int64_t y, int64_t x, int64_t group, int64_t filter) {
    uint32_t total = 0;
    for (int64_t k = 0; k < weights.shape[1]; ++k) {
      const int64_t tap = k / channels;
      const int64_t row =
          y * window.stride[0] + tap / window.extent[1] * window.dilation[0] - window.padding[0];
      const int64_t column =
          x * window.stride[1] + tap % window.extent[1] * window.dilation[1] - window.padding[1];
      if (row < 0 || row >= image.shape[1] || column < 0 || column >= image.shape[2]) continue;
      const int64_t pixel = (n * image.shape[1] + row) * image.shape[2] + column;
      total += image.elements<uint32_t>()[(pixel * op.groups + group) * channels + k % channels] *
               weights.elements<uint32_t>()[(group * weights.shape[1] + k) * filters + filter];
    }
    return total;
  };
  Array result = Array::allocate(DType::i32, shape);
  for (int64_t i = 0; i < result.element_count(); ++i) {
    const int64_t pixel = i / shape[3];
    result.mutable_elements<uint32_t>()[i] = sum(pixel / shape[2] / shape[1], pixel / shape[2] % shape[1],
                                                 pixel % shape[2], i % shape[3] / filters, i % filters);
  }
  return result;
}

Array quantized_product(const QuantizedProduct& op, const std::vector<int64_t>& shape, const Array& image,
                        const Array& panels) {
  const QuantizedPanels layout = panels_of(op, shape[3], image.shape[3]);
  const bool has_codes = image.dtype == DType::u8;
  const Array values = widened(image);
  if (has_codes) {
    for (float& code : values.mutable_elements<float>()) code -= static_cast<float>(op.zero_point);
  }
  const auto block_sum = [&](std::span<const float> codes, int64_t position) {
    const int8_t* weights = &panels.elements<int8_t>()[position];
    double sum = 0;
    for (size_t k = 0; k < codes.size(); ++k) {
      const int8_t weight = weights[k / 4 * QuantizedPanels::line_bytes + k % 4];
      sum += codes[k] * static_cast<float>(weight);
    }
    return sum;
  };

  Array result = Array::allocate(DType::f32, shape);
  float* out = result.mutable_elements<float>().data();
  for (int64_t pixel = 0; pixel < shape[0] * shape[1] * shape[2]; ++pixel) {
    for (int64_t group = 0; group < op.groups; ++group) {
      std::vector<float> patch(layout.blocks() * op.block);
      read_patch({op.window, op.groups}, values, pixel / shape[2] / shape[1], pixel / shape[2] % shape[1],
                 pixel % shape[2], group, patch.data());
      std::vector<double> sums(layout.columns);
      for (int64_t index = 0; index < layout.blocks(); ++index) {
        const std::span<float> block = std::span(patch).subspan(index * op.block, op.block);
        const float scale = has_codes ? 1 : round_block(block, static_cast<float>(UINT8_MAX - op.zero_point));
        for (int64_t column = 0; column < layout.columns; ++column)
          sums[column] += scale * block_sum(block, layout.position(group, column, index));
      }
      out = std::ranges::copy(sums, out).out;
    }
  }
  return result;
}

Array attention(const Attention& op, const std::vector<int64_t>& shape, const std::vector<Array>& operands) {
  const Array q = widened(operands[0]);
  const Array k = widened(operands[1]);
  const Array v = widened(operands[2]);
  const bool masked = operands.size() > 3 && !op.ranged;
  const Array masks = masked ? widened(operands[3]) : Array();
  Array result = Array::allocate(DType::f32, shape);
  float* out = result.mutable_elements<float>().data();
  for (int64_t n = 0; n < shape[0]; ++n) {
    for (int64_t query = 0; query < shape[1]; ++query) {
      int64_t first = 0;
      int64_t end = op.causal ? std::min(query + 1, k.shape[2]) : k.shape[2];
      if (op.ranged) {
        first = std::clamp(operands[3].elements<int64_t>()[2 * query], first, end);
        end = std::clamp(operands[3].elements<int64_t>()[2 * query + 1], first, end);
      }
      for (int64_t head = 0; head < shape[2]; ++head) {
        const int64_t kv_head = head / (shape[2] / k.shape[1]);
        const std::span<const float> asked = at(q, {n, head, query});
        const std::span<const float> keys = at(k, {n, kv_head}).subspan(first * k.shape[3]);
        const auto mask = masked ? at(masks, {n, head, query}) : std::span<const float>();
        std::vector<double> scores(end - first);
        for (size_t key = 0; key < scores.size(); ++key) {
          scores[key] = op.scale * dot(asked, keys.subspan(key * asked.size()));
          if (!mask.empty())
            scores[key] = mask[key] < op.replaces_below ? mask[key] : scores[key] + mask[key];
        }
        out = mix_rows(attention_weights(op, scores), at(v, {n, kv_head}).subspan(first * shape[3]), shape[3],
                       out);
      }
    }
  }
  return result;
}

Array cached_attention(const CachedAttention& op, const std::vector<Array>& operands,
                       const std::vector<int64_t>& shape) {
  const Array& q = operands[0];
  const int64_t depth = q.shape[2];
  const bool in_parts = shape.size() == 4;
  const int64_t parts = in_parts ? shape[2] : 1;
  // The rows of one head at `count` positions that end with `last`, end to end.
  const auto seen = [&](const Array& cache, int64_t head, int64_t last, int64_t count) {
    std::vector<float> rows;
    for (int64_t age = count; age-- > 0;) {
      const int64_t start = (head * cache.shape[1] + (last - age) % cache.shape[1]) * depth;
      for (int64_t i = start; i < start + depth; ++i) {
        rows.push_back(cache.dtype == DType::f32
                           ? cache.elements<float>()[i]
                           : from_half_bits(cache.dtype, cache.elements<uint16_t>()[i]));
      }
    }
    return rows;
  };
  Array result = Array::allocate(DType::f32, shape);
  float* out = result.mutable_elements<float>().data();
  for (int64_t token = 0; token < q.shape[0]; ++token) {
    const int64_t position = std::max<int64_t>(operands[3].elements<int64_t>()[token], -1);
    const int64_t visible = std::min(position, op.window - 1) + 1;
    for (int64_t head = 0; head < q.shape[1]; ++head) {
      const int64_t kv_head = head / (q.shape[1] / operands[1].shape[0]);
      for (int64_t part = 0; part < parts; ++part) {
        const int64_t end = (part + 1) * visible / parts;
        const int64_t count = end - part * visible / parts;
        const int64_t last = position - (visible - end);
        const std::vector<float> keys = seen(operands[1], kv_head, last, count);
        std::vector<double> scores(count);
        for (size_t key = 0; key < scores.size(); ++key)
          scores[key] = op.scale * dot(at(q, {token, head}), std::span(keys).subspan(key * depth));
        out = mix_rows(softmax(scores), seen(operands[2], kv_head, last, count), depth, out);
        if (in_parts) *out++ = log_of_total(scores);
      }
    }
  }
  return result;
}

}  // namespace wootz::ir::reference
