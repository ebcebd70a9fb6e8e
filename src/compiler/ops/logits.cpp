#include "compiler/ops/logits.hpp"

#include <cmath>

#include "compiler/ops/formula.hpp"
#include "compiler/ops/shape.hpp"

namespace wootz::ops {

Value soft_cap(Value x, double cap) { return tanh(x * (1 / cap)) * cap; }

// The argmax is found within each block of tokens and then among the blocks, since a reduction along a single
// row runs on one thread, or one block of a GPU.
Value greedy_token(Value logits) {
  constexpr int64_t block_length = 128;
  const Size count = ceil_divide(logits.extent(1), block_length);
  const Size missing = count * block_length - logits.extent(1);
  const Value blocks = reshape(missing == 0 ? logits : pad(logits, {0, 0}, {0, missing}, {.real = -HUGE_VAL}),
                               {count, block_length});
  const Value maxima = reduce(ScalarOp::max, blocks, {1}, true);
  const Value highest = reduce(ScalarOp::max, maxima, {0}, true);
  const auto first_equal = [](Value scores, Value wanted, Value tokens, int axis) {
    const Value is_wanted = equals(scores, wanted);
    return reduce(ScalarOp::min, select(is_wanted, tokens, INT32_MAX), {axis}, true);
  };
  const Value tokens = convert(logits.builder().iota(blocks.shape()), DType::i32);
  const Value token = first_equal(maxima, highest, first_equal(blocks, maxima, tokens, 1), 0);
  const Value is_finite = abs(highest) < HUGE_VAL;
  return reshape(convert(select(is_finite, token, -1), DType::i64), {1});
}

}  // namespace wootz::ops
