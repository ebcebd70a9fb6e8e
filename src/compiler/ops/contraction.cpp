// The layers of nn_ops.hpp that sum over products or windows.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.hpp"
#include "base/joined.hpp"
#include "compiler/ops/conv_as_matmul.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/ops/window.hpp"

namespace wootz::ops {
namespace {

Shape leading(const Shape& shape, int dropped) { return {shape.begin(), shape.end() - dropped}; }

Value add_bias(Value x, OptionalValue bias) { return bias ? x + convert(*bias, x.dtype()) : x; }

// [batch..., m, k] by [batch..., k, n], both widened.
Value multiply_matrices(Value a, Value b) {
  const Shape batch = leading(a.shape(), 2);
  b = assume_shape(b, joined(batch, {a.extent(-1), b.extent(-1)}), "the inner sizes of a matmul");
  if (a.dtype() == DType::boolean)
    return convert(multiply_matrices(convert(a, DType::i64), convert(b, DType::i64)), DType::boolean);
  // On a GPU, these dtypes have one thread for each result.
  if (a.dtype() != DType::f32 && b.extent(-1) == 1)
    return reduce(ScalarOp::add, a * transpose(b, -2, -1), {-1}, true);
  return a.builder().add(Matmul{}, {a, b}, {a.dtype(), joined(batch, {a.extent(-2), b.extent(-1)})});
}

// Treats all leading axes of `x` as rows. The bias comes before the reshape, where passes look for it.
Value multiply_rows(Value x, Value matrix, OptionalValue bias) {
  require(x.dtype() == matrix.dtype(), "cannot multiply {} by {}; convert one of them", x.type(),
          matrix.type());
  const Shape rows = leading(x.shape(), 1);
  Value result = multiply_matrices(reshape(widen(x), {product(rows), x.extent(-1)}), widen(matrix));
  const Shape shape = joined(rows, {matrix.extent(-1)});
  if (bias && bias->rank() > 1) result = reshape(result, shape);
  return reshape(convert(add_bias(result, bias), x.dtype()), shape);
}

Slides slides_of(const Window& window) { return {slide_of(window, 0), slide_of(window, 1)}; }

void check_window(Value x, const Window& window) {
  for (const int axis : {0, 1}) {
    require(window.extent[axis] > 0 && window.stride[axis] > 0 && window.dilation[axis] > 0 &&
                window.padding[axis] >= 0,
            "a window's size, stride and dilation must be positive, and its padding not negative");
  }
  require(x.rank() >= 2, "a window cannot slide over {}", x.type());
}

Value additive_mask(Value mask, DType dtype) {
  if (mask.dtype() != DType::boolean) return convert(mask, dtype);
  Builder& builder = mask.builder();
  return select(mask, builder.fill({dtype, {}}, 0), builder.fill({dtype, {}}, -HUGE_VAL));
}

// [..., heads, length, depth], with each head repeated in place until there are `count`.
Value with_heads(Value x, const Size& count) {
  if (x.extent(-3) == count || x.extent(-3) == 1) return x;
  const Shape batch = leading(x.shape(), 3);
  const Shape repeated = {x.extent(-3), floor_divide(count, x.extent(-3)), x.extent(-2), x.extent(-1)};
  return reshape(broadcast_to(unsqueeze(x, -3), joined(batch, repeated)),
                 joined(batch, {count, x.extent(-2), x.extent(-1)}));
}

// The primitive has as many key heads as value heads. This is the fewest that serve for both.
Size common_heads(const Size& queries, const Size& keys, const Size& values) {
  if (keys == values || values == 1) return keys;
  if (keys == 1) return values;
  return keys.is_static() && values.is_static() ? std::lcm(keys.value(), values.value()) : queries;
}

// Operands as the Attention primitive takes them, and [batch, heads, queries, dv] out.
Value attention_by_softmax(Value q, Value k, Value v, OptionalValue mask, double scale, bool causal) {
  const auto for_each_head = [&](Value x) {
    const Shape& shape = x.shape();
    const Shape repeated = {shape[0], shape[1], floor_divide(q.extent(1), shape[1]), shape[2], shape[3]};
    return reshape(broadcast_to(unsqueeze(x, 2), repeated), {shape[0], q.extent(1), shape[2], shape[3]});
  };
  Value scores = add_bias(multiply_matrices(q, transpose(for_each_head(k), 2, 3)) * scale, mask);
  if (causal) {
    Builder& builder = q.builder();
    const Value seen = pointwise(ScalarOp::le, {builder.iota({k.extent(2)}), builder.iota({q.extent(2), 1})});
    scores = select(seen, scores, like(scores, -HUGE_VAL));
  }
  return multiply_matrices(safe_softmax(scores, 3), for_each_head(v));
}

}  // namespace

Value matmul(Value a, Value b) {
  require(a.rank() > 0 && b.rank() > 0 && a.dtype() == b.dtype(), "cannot multiply {} by {}", a.type(),
          b.type());
  if (b.rank() == 1) return pick(matmul(a, unsqueeze(b, 1)), -1, 0);
  if (b.rank() == 2) return multiply_rows(a, b, {});
  if (a.rank() == 1) return pick(matmul(unsqueeze(a, 0), b), -2, 0);
  const Shape batch = broadcast_shapes(leading(a.shape(), 2), leading(b.shape(), 2));
  const auto batched = [&](Value x) {
    return broadcast_to(widen(x), joined(batch, {x.extent(-2), x.extent(-1)}));
  };
  const Value left = batched(a);
  return convert(multiply_matrices(left, batched(b)), a.dtype());
}

Value linear(Value x, Value weight, OptionalValue bias) {
  require(x.rank() > 0 && (weight.rank() == 1 || weight.rank() == 2), "a linear layer cannot apply {} to {}",
          weight.type(), x.type());
  if (weight.rank() == 1) return pick(linear(x, unsqueeze(weight, 0), bias), -1, 0);
  return multiply_rows(x, transpose(weight, 0, 1), bias);
}

Value conv_as_matmul(Value image, Value matrices, const Window& window) {
  const Size& batch = image.extent(0);
  const Size& groups = matrices.extent(0);
  const Shape grouped = {batch, image.extent(1), image.extent(2), groups,
                         floor_divide(image.extent(3), groups)};
  const Value patches =
      permute(sliding_windows(permute(reshape(image, grouped), {3, 0, 4, 1, 2}), slides_of(window)),
              {0, 1, 3, 4, 5, 6, 2});
  const Shape pixels = {batch, patches.extent(2), patches.extent(3)};
  const Value rows = reshape(patches, {groups, product(pixels), matrices.extent(1)});
  return reshape(transpose(multiply_matrices(rows, matrices), 0, 1),
                 joined(pixels, {groups * matrices.extent(2)}));
}

Value conv2d(Value x, Value weight, OptionalValue bias, const Window& window, int64_t groups) {
  check_window(x, window);
  require(x.rank() == 4 && weight.rank() == 4 && x.dtype() == weight.dtype() && groups > 0 &&
              weight.extent(0).value() % groups == 0,
          "cannot convolve {} with {} in {} groups", x.type(), weight.type(), groups);
  const DType dtype = x.dtype();
  const Size batch = x.extent(0);
  const Size filters = weight.extent(0);
  const Size channels = weight.extent(1).value();
  const Size depth = channels * window.extent[0] * window.extent[1];
  const Shape positions = {slide_of(window, 0).positions(x.extent(2)),
                           slide_of(window, 1).positions(x.extent(3))};
  x = assume_shape(widen(x), {batch, channels * groups, x.extent(2), x.extent(3)},
                   "the channels of a convolution's input and weight");
  weight = assume_shape(widen(weight), {filters, channels, window.extent[0], window.extent[1]},
                        "the sizes of a convolution's window and weight");
  const Value matrices =
      transpose(reshape(permute(weight, {0, 2, 3, 1}), {groups, floor_divide(filters, groups), depth}), 1, 2);

  const Shape shape = {batch, positions[0], positions[1], filters};
  const Value sums = [&] {
    if (x.dtype() == DType::f32 || x.dtype() == DType::i32) {
      for (const Size& count : positions) {
        x.builder().guard(less(0, count), fmt::format("an image of shape {} to hold a window", x.shape()));
      }
      return x.builder().add(Conv{window, groups}, {permute(x, {0, 2, 3, 1}), matrices}, {x.dtype(), shape});
    }
    return conv_as_matmul(permute(x, {0, 2, 3, 1}), matrices, window);
  }();
  return permute(convert(add_bias(sums, bias), dtype), {0, 3, 1, 2});
}

Value attention(Value q, Value k, Value v, OptionalValue mask, double scale, bool causal) {
  require(q.rank() >= 2 && k.rank() >= 2 && v.rank() >= 2 && is_float(q.dtype()) && k.dtype() == q.dtype() &&
              v.dtype() == q.dtype(),
          "attention cannot combine queries {}, keys {} and values {}", q.type(), k.type(), v.type());
  const int rank = std::max({q.rank(), k.rank(), v.rank()});
  Shape batch;
  for (Value* x : {&q, &k, &v}) {
    if (x->rank() == 2) *x = unsqueeze(*x, 0);
    batch = broadcast_shapes(batch, leading(x->shape(), 3));
  }
  const Size key_heads = k.extent(-3);
  const Size value_heads = v.extent(-3);
  const Size heads = q.extent(-3) == 1 ? max(key_heads, value_heads) : q.extent(-3);
  for (const Size& shared : {key_heads, value_heads}) {
    const Size divides = equal(remainder(heads, shared), 0);
    require(divides != 0,
            "attention has {} query heads, {} key heads and {} value heads; the numbers of key and value "
            "heads must "
            "each divide that of the query heads. Heads are the third axis from the end",
            q.extent(-3), key_heads, value_heads);
    q.builder().guard(divides, fmt::format("{} key or value heads divide {} query heads", shared, heads));
  }
  const Size kv_heads = common_heads(heads, key_heads, value_heads);
  k = with_heads(k, kv_heads);
  v = with_heads(v, kv_heads);

  const auto flattened = [&](Value x, const Shape& last) {
    return reshape(broadcast_to(x, joined(batch, last)), joined({product(batch)}, last));
  };
  const DType dtype = q.dtype();
  const Size queries = q.extent(-2);
  const Size keys = k.extent(-2);
  const Size value_depth = v.extent(-1);
  q = flattened(widen(q), {heads, queries, q.extent(-1)});
  k = flattened(widen(k), {kv_heads, keys, q.extent(-1)});
  v = flattened(widen(v), {kv_heads, keys, value_depth});
  if (mask) mask = flattened(additive_mask(*mask, q.dtype()), {heads, queries, keys});

  const Value result = [&] {
    if (q.dtype() != DType::f32) return attention_by_softmax(q, k, v, mask, scale, causal);
    std::vector<Value> operands = {q, k, v};
    if (mask) operands.push_back(*mask);
    const Type type{DType::f32, {product(batch), queries, heads, value_depth}};
    return transpose(q.builder().add(Attention{static_cast<float>(scale), causal}, operands, type), 1, 2);
  }();
  const Shape shape = joined(batch, {heads, queries, value_depth});
  return reshape(convert(result, dtype), {shape.end() - rank, shape.end()});
}

}  // namespace wootz::ops
