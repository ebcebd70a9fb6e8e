#pragma once

#include "compiler/ops/formula.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/scan_loop.hpp"
#include "compiler/ops/shape.hpp"

// Linear attention as a loop. Unlike the primitive, it takes its state as a value, and a decay for each row
// of the state.
namespace wootz::ops {

// Each is [time, batch, heads, a size of its own].
struct LinearRecurrence {
  Value q;  // Consecutive heads may share a head of the others.
  Value k;
  Value v;
  OptionalValue decay;     // One, or one for each element of the key.
  OptionalValue strength;  // Asks for the delta rule. One, which the heads may share.
};

// From a state of [batch, heads, depth of k, depth of v], gives the last state, the outputs [time, batch,
// heads of q, depth of v], and perhaps the state after each time.
inline Values linear_attention_by_steps(const LinearRecurrence& tokens, Value state, bool keeps_states) {
  const Shape& shape = state.shape();
  const Size& time = tokens.q.extent(0);
  const Size sharers = floor_divide(tokens.q.extent(2), shape[1]);
  const auto for_each_head = [&](Value x) {
    return broadcast_to(x, {time, shape[0], shape[1], x.extent(3)});
  };
  ScanLoop scan{.length = time,
                .carried = {state},
                .sequences = {reshape(tokens.q, {time, shape[0], shape[1], sharers, shape[2]}),
                              for_each_head(tokens.k), for_each_head(tokens.v)},
                .results = {{state.dtype(), {shape[0], tokens.q.extent(2), shape[3]}}}};
  if (tokens.decay) scan.sequences.push_back(for_each_head(*tokens.decay));
  if (tokens.strength) scan.sequences.push_back(for_each_head(*tokens.strength));
  if (keeps_states) scan.results.push_back(state.type());

  return scan_loop(state.builder(), scan, [&](Builder& /*body*/, const Values& operands) {
    const Value key = unsqueeze(operands[2], 3);
    Value value = operands[3];
    Value next = tokens.decay ? operands[0] * unsqueeze(operands[4], 3) : operands[0];
    if (tokens.strength) value = operands.back() * (value - reduce(ScalarOp::add, next * key, {2}, false));
    next = next + key * unsqueeze(value, 2);
    Values results = {next, reshape(matmul(operands[1], next), scan.results[0].shape)};
    if (keeps_states) results.push_back(next);
    return results;
  });
}

}  // namespace wootz::ops
