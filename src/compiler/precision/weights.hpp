#pragma once

#include <functional>
#include <optional>

#include "compiler/ir/graph.hpp"

// Rounding weights, in plain C++: constant folding would take many times as long.

namespace wootz::precision {

// A constant of floats, read as [groups, depth, columns].
struct Matrices {
  const Array* data = nullptr;
  int64_t groups = 1;
  int64_t depth = 0;
  int64_t columns = 0;
  std::array<int64_t, 3> strides{};
  int64_t offset = 0;

  bool operator==(const Matrices&) const = default;
};

// The elements of the Constant that a node is, or is a view of.
const Array& weights_of(const ir::Graph& graph, ir::NodeId weight);

// Of a weight with two or three axes. Nothing if it is empty, or a size is dynamic.
std::optional<Matrices> matrices_of(const Array& data, const ir::Shape& shape, const ir::Access& access);

// Gives each column of each group in turn, as float32 that the visitor may change.
void for_each_column(const Matrices& matrices,
                     const std::function<void(int64_t group, std::span<float> column)>& visit);

// NaN if any is.
float largest_magnitude(std::span<const float> values);

struct Int8Weights {
  Array codes;   // int8 [groups * columns, depth]
  Array scales;  // [groups * columns]
  // The same shape, if the inputs' means are known: what rounding takes from each output on average.
  std::optional<Array> corrections;
};

// What is known of the numbers that weights multiply. Each list is empty or [groups * depth].
struct InputFacts {
  std::vector<float> scales;  // The product reads its inputs divided by these, so the weights take them on.
  std::vector<float> means;   // After that division.
  // What all columns' weights have in common, which is taken from them and multiplied in float32.
  std::vector<float> centers;
  int64_t taps = 1;  // Of a convolution's window. Depth runs over (tap, channel).

  bool operator==(const InputFacts&) const = default;
};

// With a scale for each column, which takes its largest magnitude to 127. The scales are then multiplied by
// `sum_unit`. Nothing if one is not finite.
std::optional<Int8Weights> to_int8(const Matrices& matrices, const InputFacts& inputs, float sum_unit);

// Nothing if they do not suit the range of float16. In bfloat16, a finite weight stays finite.
std::optional<Array> to_16_bits(const Array& weights, DType dtype);

}  // namespace wootz::precision
