#include "support/random_graph.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "ir/math_ops.hpp"
#include "ir/nn_ops.hpp"
#include "ir/shape_ops.hpp"
#include "support/oracle.hpp"

namespace wootz::test {
namespace {

using namespace ir;

class Generator {
 public:
  explicit Generator(uint32_t seed) : seed_(seed), random_(seed) {}

  Graph generate() && {
    Shape shape(1 + below(4));
    for (Size& size : shape) size = extent();
    if (below(2) == 0) shape[below(shape.size())] = Size::symbol("n", {1, 40});
    pool_.push_back(builder_.input("x", {DType::f32, shape}));
    for (size_t steps = 2 + below(12); steps > 0; --steps) {
      const Value result = step(recent());
      if (result.rank() <= 5 && estimate(product(result.shape())) < 40000) pool_.push_back(result);
    }
    builder_.output("last", pool_.back());
    for (size_t i = below(3); i > 0; --i)
      builder_.output(fmt::format("other{}", i), pool_[below(pool_.size())]);
    Graph graph = std::move(builder_).finish();
    graph.name = fmt::format("seed{}", seed_);
    return graph;
  }

 private:
  size_t below(size_t limit) { return random_() % limit; }
  int64_t number(size_t limit) { return static_cast<int64_t>(below(limit)); }
  int axis_of(Value x) { return static_cast<int>(below(x.rank())); }
  Value recent() { return pool_[pool_.size() - 1 - below(std::min<size_t>(pool_.size(), 3))]; }

  Size extent() {
    constexpr int64_t extents[] = {1, 2, 2, 3, 4, 5, 6, 17};
    return extents[below(std::size(extents))];
  }

  Array data(const Shape& shape) {
    std::vector<int64_t> extents;
    for (const Size& size : shape) extents.push_back(size.value());
    return random_array(DType::f32, extents, random_);
  }

  Value input(const Type& type) { return builder_.input(fmt::format("input{}", names_++), type); }

  // Earlier values first, so that graphs have diamonds.
  Value tensor(const Shape& shape) {
    const Value earlier = pool_[below(pool_.size())];
    if (product(earlier.shape()) == product(shape) && below(4) > 0) return reshape(earlier, shape);
    return is_static(shape) && below(2) == 0 ? builder_.constant("weight", data(shape))
                                             : input({DType::f32, shape});
  }

  Value broadcast_operand(Value x) {
    Shape shape = x.shape();
    if (below(2) == 0) {
      for (Size& size : shape) size = below(2) == 0 ? Size(1) : size;
    }
    return tensor(shape);
  }

  Value step(Value x) {
    if (x.rank() == 0) return broadcast_to(x, {extent(), extent()});
    switch (below(12)) {
      case 0:
      case 1:
      case 2: return viewed(x);
      case 3:
      case 4:
      case 5: return elementwise(x);
      case 6:
      case 7: return along_rows(x);
      case 8: return assembled(x);
      case 9: return contracted(x);
      case 10: return indexed(x);
      default: return written(x);
    }
  }

  Value viewed(Value x) {
    const int axis = axis_of(x);
    const Size& size = x.extent(axis);
    Shape shape = x.shape();
    switch (below(7)) {
      case 0: {
        std::vector<int> order(x.rank());
        std::iota(order.begin(), order.end(), 0);
        std::ranges::shuffle(order, random_);
        return permute(x, order);
      }
      case 1: std::ranges::shuffle(shape, random_); return reshape(x, shape);
      case 2:
        if (axis == 0) return reshape(x, {product(shape)});
        shape[axis - 1] = shape[axis - 1] * size;
        shape.erase(shape.begin() + axis);
        return reshape(x, shape);
      case 3: return slice(x, axis, size - 1, size, -1);
      case 4:
        return below(2) == 0 ? slice(x, axis, 0, ceil_divide(size, 2), 2)
                             : slice(x, axis, floor_divide(size, 2), ceil_divide(size, 2));
      case 5: return pick(x, axis, below(2) == 0 ? size - 1 : 0);
      default: shape.insert(shape.begin() + axis, extent()); return broadcast_to(unsqueeze(x, axis), shape);
    }
  }

  Value elementwise(Value x) {
    const Value other = broadcast_operand(x);
    switch (below(6)) {
      case 0: return pointwise(ScalarOp::tanh, {x});
      case 1: return relu(x);
      case 2: return x * other;
      case 3: return other + x;
      case 4: return pointwise(ScalarOp::max, {x, other});
      default: return x - pointwise(ScalarOp::sin, {convert(builder_.iota(other.shape()), DType::f32)});
    }
  }

  Value along_rows(Value x) {
    const int axis = below(2) == 0 ? x.rank() - 1 : axis_of(x);
    const int second = axis_of(x);
    switch (below(6)) {
      case 0: return softmax(x, axis);
      case 1: return layer_norm(x, x.rank() - axis, {}, {}, 1);
      case 2: return reduce(ScalarOp::max, x, {axis}, below(2) == 0);
      case 3: return mean(x, second == axis ? std::vector{axis} : std::vector{axis, second}, below(2) == 0);
      case 4: return x - mean(x, {axis}, true);
      default: return scan(ScalarOp::min, x, axis);
    }
  }

  Value assembled(Value x) {
    const int axis = axis_of(x);
    if (below(2) == 0) return concat({x, tensor(x.shape())}, axis);
    Shape before(x.rank());
    Shape after(x.rank());
    for (int i = 0; i < 2; ++i) {
      before[axis_of(x)] = number(3);
      after[axis_of(x)] = number(3);
    }
    return pad(x, before, below(2) == 0 ? before : after, {.real = 0.5});
  }

  Value contracted(Value x) {
    const Size columns = extent();
    if (x.rank() == 4 && x.extent(1).is_static() && x.extent(1).value() < 20 && below(4) > 0) {
      const int64_t groups = below(2) == 0 ? 1 : x.extent(1).value();
      const Size filters = below(2) == 0 ? Size(groups) : columns * groups;
      const Window window{.extent = {3, 1 + number(2)}, .stride = {1 + number(2), 1}, .padding = {1, 1}};
      const Value weight = tensor({filters, floor_divide(x.extent(1), groups), 3, window.extent[1]});
      return conv2d(x, weight, tensor({filters}), window, groups) * 0.25;
    }
    if (estimate(x.extent(-1)) > 64) return x;
    if (x.rank() >= 2 && estimate(x.extent(-2)) <= 64 && below(3) == 0) {
      if (below(2) == 0) return matmul(x, transpose(x, -1, -2)) * 0.0625;
      const Value keys = tensor(x.shape());
      return attention(x, keys, x, {}, 0.125, below(2) == 0);
    }
    const Value weight = tensor({columns, x.extent(-1)});
    return linear(x, weight, below(2) == 0 ? OptionalValue(tensor({columns})) : std::nullopt) * 0.25;
  }

  Value indexed(Value x) {
    const int axis = axis_of(x);
    const bool along = below(2) == 0;
    const Value raw = input({DType::i64, along ? x.shape() : Shape{extent()}});
    const Value indices = pointwise(ScalarOp::fmod, {raw, builder_.fill_size({}, x.extent(axis))});
    const Selection selection =
        along ? select_along_axis(x, axis, indices) : select_by_index(x, axis, {indices}, true);
    if (below(2) == 0) return gather(x, selection);
    const Value values = tensor(selection.shape);
    return scatter(x, selection, values, below(2) == 0);
  }

  // Replaces the first half of an axis with something computed from either half.
  Value half_updated(Value base, Value other) {
    const int axis = axis_of(base);
    const Size half = ceil_divide(base.extent(axis), 2);
    const Value part = slice(base, axis, below(2) == 0 ? Size(0) : base.extent(axis) - half, half);
    const Value values = below(3) == 0 ? part : part - slice(other, axis, 0, half);
    return update(base, values, {dense_strides(base.shape()), 0});
  }

  Value written(Value x) {
    if (below(3) == 0) return half_updated(x, tensor(x.shape()));
    const Value target = is_static(x.shape()) && below(2) == 0
                             ? builder_.state(fmt::format("state{}_{}", seed_, names_++), data(x.shape()))
                             : input(x.type());
    const Value value = below(2) == 0 ? half_updated(target, x) : below(2) == 0 ? x : target * 0.5 + x;
    builder_.write(target, value);
    if (below(3) == 0) pool_.push_back(value);
    return below(2) == 0 ? target : value;
  }

  uint32_t seed_;
  std::mt19937 random_;
  Builder builder_;
  std::vector<Value> pool_;
  int names_ = 0;
};

}  // namespace

Graph random_graph(uint32_t seed) { return Generator(seed).generate(); }

uint32_t random_graph_count(uint32_t usual) {
  const char* count = std::getenv("WOOTZ_RANDOM_GRAPHS");
  return count != nullptr ? static_cast<uint32_t>(std::stoul(count)) : usual;
}

}  // namespace wootz::test
