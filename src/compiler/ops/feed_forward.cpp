#include "compiler/ops/feed_forward.hpp"

#include "base/error.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"

namespace wootz::ops {
namespace {

// The positions of the highest `count` of each row, from the highest down. A score's rank is how many beat
// it, which for a router's few scores is cheaper than any sort.
Value top_k_by_rank(Value scores, int64_t count) {
  Builder& builder = scores.builder();
  const Value positions = builder.iota({scores.extent(1)});
  const Value mine = unsqueeze(scores, 2);
  const Value theirs = unsqueeze(scores, 1);
  const Value earlier = positions < unsqueeze(positions, 1);
  const Value beats = select(earlier, mine <= theirs, mine < theirs);
  const Value ranks = reduce(ScalarOp::add, convert(beats, DType::i32), {2}, false);
  const Value is_wanted =
      pointwise(ScalarOp::eq, {unsqueeze(ranks, 1), convert(builder.iota({count, 1}), DType::i32)});
  return reduce(ScalarOp::max, select(is_wanted, positions, 0), {2}, false);
}

}  // namespace

Value GatedFeedForward::operator()(Value x) const {
  const Value gated = activation(gate(x));
  return down(gated * up(x));
}

Routing route_to_experts(Value scores, int64_t count) {
  const int64_t experts = scores.extent(1).value();
  require(count <= experts, "a token cannot use {} of {} experts", count, experts);
  const Value chosen = top_k_by_rank(scores, count);
  return {chosen, unsqueeze(softmax(gather(scores, select_along_axis(scores, 1, chosen)), 1), 2)};
}

Value scale_by_expert(Value x, Value scales, const Routing& routing) {
  return x * unsqueeze(slices_at(scales, 0, routing.experts), 2);
}

Value combine_experts(Value results, const Routing& routing) {
  return reduce(ScalarOp::add, results * routing.weights, {1}, false);
}

}  // namespace wootz::ops
