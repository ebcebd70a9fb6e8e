#include "support/random_graph.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "base/error.hpp"
#include "compiler/ops/control_flow.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"
#include "support/oracle.hpp"

namespace wootz::test {
namespace {

using namespace ops;

// The numbers that decide a graph: a list for its first input, one for each step, and one for its outputs.
// Any numbers give a valid graph, and smaller or fewer ones a simpler graph.
using Choices = std::vector<std::vector<uint32_t>>;

Choices choices_of(uint32_t seed) {
  constexpr size_t most_in_a_step = 48;
  std::mt19937 random(seed);
  Choices choices(4 + random() % 12, std::vector<uint32_t>(most_in_a_step));
  for (std::vector<uint32_t>& list : choices) std::ranges::generate(list, std::ref(random));
  return choices;
}

class Generator {
 public:
  // It cuts each list to the numbers that it has used.
  Generator(uint32_t seed, Choices& choices) : seed_(seed), random_(seed), choices_(choices) {}

  Graph generate() && {
    Shape shape(1 + below(4));
    for (Size& size : shape) size = extent();
    if (below(2) == 1) shape[below(shape.size())] = Size::symbol("n", {1, 40});
    pool_.push_back(builder_.input("x", {DType::f32, shape}));
    for (next_list(); list_ + 1 < choices_.size(); next_list()) {
      const Value result = step(recent());
      if (result.rank() <= 5 && estimate(product(result.shape())) < 40000) pool_.push_back(result);
    }
    builder_.output("last", pool_.back());
    for (size_t i = below(3); i > 0; --i)
      builder_.output(fmt::format("other{}", i), pool_[below(pool_.size())]);
    next_list();
    Graph graph = std::move(builder_).finish();
    graph.name = fmt::format("seed{}", seed_);
    return graph;
  }

 private:
  void next_list() { choices_[list_++].resize(std::exchange(used_, 0)); }

  size_t below(size_t limit) {
    const std::vector<uint32_t>& list = choices_[list_];
    return used_++ < list.size() ? list[used_ - 1] % limit : 0;
  }

  void shuffle(auto& items) {
    for (size_t i = 1; i < items.size(); ++i) std::swap(items[i], items[i - below(i + 1)]);
  }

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
    constexpr DType dtypes[] = {DType::f32, DType::f32, DType::f32, DType::f16, DType::bf16};
    const DType dtype = dtypes[below(std::size(dtypes))];
    return widen(is_static(shape) && below(2) == 0 ? convert(builder_.constant("weight", data(shape)), dtype)
                                                   : input({dtype, shape}));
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
    switch (below(15)) {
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
      case 11:
      case 12: return mixed(x);
      case 13: return controlled(x);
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
        shuffle(order);
        return permute(x, order);
      }
      case 1: shuffle(shape); return reshape(x, shape);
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

  // A tensor that is made without any rounding that a compiler may change, so that comparing or converting it
  // is too.
  Value exact(const Shape& shape, DType dtype, int depth) {
    const auto operand = [&] { return exact(shape, dtype, depth - 1); };
    const auto of_any_dtype = [&] {
      return exact(shape, all_dtypes[below(std::size(all_dtypes))], depth - 1);
    };
    switch (depth == 0 ? 0 : below(8)) {
      case 0: {
        Shape stored = shape;
        for (Size& size : stored) size = below(4) == 1 ? Size(1) : size;
        std::ranges::reverse(stored);
        std::vector<int> order(shape.size());
        std::iota(order.rbegin(), order.rend(), 0);
        return below(2) == 0 ? input({dtype, shape})
                             : broadcast_to(permute(input({dtype, stored}), order), shape);
      }
      case 1: return convert(of_any_dtype(), dtype);
      case 2:
      case 3: {
        constexpr ScalarOp ops[] = {ScalarOp::max, ScalarOp::add, ScalarOp::mul};
        const ScalarOp op = ops[below(std::size(ops))];
        return pointwise(op, {operand(), operand()});
      }
      case 4: {
        const Value x = of_any_dtype();
        const Value is_less = pointwise(ScalarOp::lt, {x, exact(shape, x.dtype(), 0)});
        const Value if_less = operand();
        return select(is_less, if_less, operand());
      }
      case 5: return scan(is_float(dtype) ? ScalarOp::max : ScalarOp::add, operand(), -1);
      case 6: return convert(sorted_positions(of_any_dtype(), shape.back(), depth == 1), dtype);
      default: {
        const Value x = operand();
        return broadcast_to(reduce(is_float(dtype) ? ScalarOp::min : ScalarOp::add, x, {axis_of(x)}, true),
                            shape);
      }
    }
  }

  Value mixed(Value x) {
    const Value other = exact(x.shape(), all_dtypes[below(std::size(all_dtypes))], 3);
    if (below(2) == 1) builder_.output(fmt::format("exact{}", names_++), other);
    if (other.dtype() == DType::boolean) return select(other, x, -x);
    return x * convert(pointwise(ScalarOp::tanh, {convert(other, DType::f64)}), DType::f32);
  }

  Value controlled(Value x) {
    const Value other = tensor(x.shape());
    const Value count = input({DType::i64});
    const int axis = axis_of(x);
    const auto is_positive = [](Value number) { return pointwise(ScalarOp::lt, {like(number, 0), number}); };
    switch (below(3)) {
      case 0:
        return branch(
            is_positive(count + -2), {x.type()}, {x, other},
            [](Builder&, const Values& seen) -> Values { return {seen[1]}; },
            [&](Builder&, const Values& seen) -> Values { return {softmax(seen[0], axis) - seen[1]}; })[0];
      case 1:
        return loop(is_positive(count), {x, other, count}, {},
                    [&](Builder&, const Values& carried, const Values&) {
                      const Value flipped = slice(carried[0], axis, x.extent(axis) - 1, x.extent(axis), -1);
                      return Iteration{{(carried[1] + flipped) * 0.5, carried[0], carried[2] + -1},
                                       is_positive(carried[2] + -1)};
                    })[0];
      default: {
        const Value fitting = pointwise(ScalarOp::min, {count, builder_.fill_size({}, x.extent(axis))});
        const Size first = measure(fitting, fmt::format("first{}", names_++), {0, 4});
        return x + reduce(ScalarOp::add,
                          softmax(slice(other, axis, 0, first), axis) * slice(x, axis, 0, first), {axis},
                          true);
      }
    }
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
  std::mt19937 random_;  // Only for the values of weights.
  Choices& choices_;
  size_t list_ = 0;
  size_t used_ = 0;
  Builder builder_;
  std::vector<Value> pool_;
  int names_ = 0;
};

}  // namespace

Graph random_graph(uint32_t seed) {
  Choices choices = choices_of(seed);
  return Generator(seed, choices).generate();
}

Graph shrunk_graph(uint32_t seed, const std::function<bool(const Graph&)>& fails) {
  Choices best = choices_of(seed);
  Graph smallest = Generator(seed, best).generate();
  const auto attempt = [&](Choices choices) {
    Graph graph = Generator(seed, choices).generate();
    if (graph.size() > smallest.size() || !fails(graph)) return;
    best = std::move(choices);
    smallest = std::move(graph);
  };
  for (int round = 0; round < 2; ++round) {
    for (size_t step = best.size() - 2; step > 0; --step) {
      Choices fewer = best;
      fewer.erase(fewer.begin() + static_cast<ptrdiff_t>(step));
      attempt(std::move(fewer));
    }
    for (size_t list = 0; list < best.size(); ++list) {
      for (size_t i = 0; i < best[list].size(); ++i) {
        Choices simpler = best;
        if (std::exchange(simpler[list][i], 0) != 0) attempt(std::move(simpler));
      }
    }
  }
  return smallest;
}

Graph with_sources(Graph graph) {
  for (const NodeId id : graph.forwards()) {
    const Origin origin = graph.nodes[id].origin = graph.provenance->add({.name = fmt::format("node{}", id)});
    if (graph[id].is<Loop>()) continue;  // Its bytes are no tensor of a model, and some are undefined.
    graph.values.push_back({.source = *graph.provenance->main_source(origin), .place = {.node = id}});
  }
  return graph;
}

std::vector<uint32_t> random_graph_seeds(uint32_t usual, uint32_t step) {
  uint64_t first = 0;
  uint64_t last = usual - 1;
  if (const char* range = std::getenv("WOOTZ_RANDOM_GRAPHS")) {
    char* dash = nullptr;
    first = std::strtoull(range, &dash, 10);
    require(*dash == '-', "WOOTZ_RANDOM_GRAPHS is FIRST-LAST");
    last = std::strtoull(dash + 1, nullptr, 10);
  }
  std::vector<uint32_t> seeds;
  for (uint64_t seed = first; seed <= last; seed += step) seeds.push_back(static_cast<uint32_t>(seed));
  return seeds;
}

}  // namespace wootz::test
