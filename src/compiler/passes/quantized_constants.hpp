#pragma once

#include "compiler/ops/quantized_matrix.hpp"
#include "compiler/passes/dequantized.hpp"

namespace wootz::passes {

// Reads the quantised weights, scales and zero points of a graph's nodes, at compile time.
class QuantizedConstants {
 public:
  explicit QuantizedConstants(const ir::Graph& graph);

  bool is_known(ir::NodeId id) const { return is_known_[id]; }
  // Dense, in float32, with the first `axes` axes of the shape.
  Array floats(const Elements& x, ir::Shape shape, size_t axes) const;
  // The value of all of a node's elements, if it is a fill or a constant with only one.
  std::optional<double> number(ir::NodeId id) const;
  // The zero point of `x`, if it is such a number and among the codes.
  std::optional<int64_t> fixed_code(const Elements& zero_point, const Dequantized& x) const;
  // Whether it is one of the codes, and the same for all of `x`, whatever a call makes it.
  bool is_one_code(const Elements& zero_point, const Dequantized& x) const;

  // The matrix [outputs, depth] that these strides read from a node, in its longest groups.
  std::optional<ops::QuantizedMatrix> matrix(ir::NodeId id, const ir::Size& outputs, const ir::Size& depth,
                                             const ir::Size& output_stride,
                                             const ir::Size& depth_stride) const;
  std::optional<ops::QuantizedMatrix> of_matmul(const ir::Node& matmul) const;
  // With one group for each filter.
  std::optional<ops::QuantizedMatrix> of_conv(const ir::Node& node) const;

 private:
  bool may_be_weights(ir::NodeId id) const;
  Array elements(const Elements& x, const ir::Shape& shape) const;
  ops::QuantizedMatrix read(const Dequantized& weights, const ir::Size& outputs, size_t axes) const;

  const ir::Graph& graph_;
  std::vector<bool> is_known_;
};

}  // namespace wootz::passes
