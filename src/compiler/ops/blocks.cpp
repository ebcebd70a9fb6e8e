#include "compiler/ops/blocks.hpp"

#include "base/error.hpp"
#include "compiler/ops/shape.hpp"

namespace wootz::ops {
namespace {

void require_depth(Value x, const BlockMatrix& weight) {
  require(x.dtype() == DType::f32 && x.extent(-1) == weight.depth,
          "a weight of depth {} cannot be applied to {}", weight.depth, x.type());
}

}  // namespace

Value block_linear(Value x, const BlockMatrix& weight) {
  require_depth(x, weight);
  return x.builder().add(BlockMatmul{weight.format}, {x, weight.panels},
                         {DType::f32, {x.extent(0), weight.outputs}});
}

Value block_linear(Value x, const BlockMatrix& weight, Value experts) {
  require_depth(x, weight);
  const Size rows = product(experts.shape());
  const Value each = broadcast_to(x, {experts.extent(0), experts.extent(1), weight.depth});
  const Value sums =
      x.builder().add(BlockMatmul{weight.format, true},
                      {reshape(each, {rows, weight.depth}), weight.panels, reshape(experts, {rows})},
                      {DType::f32, {rows, weight.outputs}});
  return reshape(sums, {experts.extent(0), experts.extent(1), weight.outputs});
}

Value block_rows(const BlockMatrix& weight, Value indices) {
  return indices.builder().add(BlockRows{weight.format, weight.outputs}, {weight.panels, indices},
                               {DType::f32, {indices.extent(0), weight.depth}});
}

}  // namespace wootz::ops
