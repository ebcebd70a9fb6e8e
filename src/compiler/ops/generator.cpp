#include "compiler/ops/generator.hpp"

#include <algorithm>

#include "compiler/ir/loop.hpp"
#include "compiler/ops/control_flow.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/shape.hpp"

namespace wootz::ops {
namespace {

Value low_word(Value x) { return x & like(x, 0x1p32 - 1); }
// In the low half of the result. The division is exact, so it compiles to a shift.
Value high_word(Value x) { return (x & like(x, -0x1p32)) / 0x1p32; }
Value exclusive_or(Value a, Value b) { return pointwise(ScalarOp::bit_xor, {a, b}); }

// The counter is two int64, and the key one. A word's high half is cleared only before it is multiplied.
Draw philox(Value position, Value number, Value key) {
  constexpr int rounds = 10;
  const Value steps = key.builder().iota({rounds});
  const std::array keys = {key + steps * 0x9E3779B9, high_word(key) + steps * 0xBB67AE85};
  std::array x = {low_word(position), high_word(position), low_word(number), high_word(number)};
  for (int i = 0; i < rounds; ++i) {
    const auto mixed = [&](Value product, Value word, Value round_keys) {
      return low_word(exclusive_or(exclusive_or(high_word(product), word), pick(round_keys, 0, i)));
    };
    const Value first = x[0] * 0xD2511F53;
    const Value second = x[2] * 0xCD9E8D57;
    x = {mixed(second, x[1], keys[0]), second, mixed(first, x[3], keys[1]), first};
  }
  return {{x[0], low_word(x[1]), x[2], low_word(x[3])}};
}

Value generator_state_in(Builder& builder) {
  const Array start = Array::allocate(DType::i64, {2});
  std::ranges::fill(start.mutable_elements<int64_t>(), 0);
  return builder.state(std::string(generator_state), start);
}

bool reads_generator(const Node& node) {
  return node.is<State>() && node.as<State>()->name == generator_state;
}

// Builds a graph again, with the generator's state as a value that each draw moves on.
class GeneratorThreader {
 public:
  explicit GeneratorThreader(const Graph& graph) : graph_(graph), builder_(graph) {}

  // The body of a loop takes the state as one more carried value.
  Graph thread(std::optional<int> carried) && {
    const NodeId first_after = carried.value_or(0) > 0 ? graph_.inputs[carried.value_or(0) - 1] + 1 : 0;
    const Origin origin = std::ranges::find_if(graph_.nodes, draws)->origin;
    Values copies;
    for (const NodeId id : graph_.forwards()) {
      if (id == first_after) {
        builder_.set_origin(origin);
        states_ = {carried ? builder_.input("generator", {DType::i64, {2}}) : generator_state_in(builder_)};
      }
      builder_.set_origin(graph_[id].origin);
      Values operands;
      for (const NodeId operand : graph_[id].operands) operands.push_back(copies[operand]);
      copies.push_back(rebuilt(graph_[id], operands));
    }
    for (const Output& output : graph_.outputs) builder_.output(output.name, copies[output.value]);
    for (const Write& write : graph_.writes) builder_.write(copies[write.target], copies[write.value]);
    for (SourceValue value : graph_.values) {
      if (value.place.status == ValueStatus::held) value.place.node = copies[value.place.node].id();
      builder_.record(std::move(value));
    }
    builder_.set_origin(origin);
    builder_.write(states_.front(), current());
    return std::move(builder_).finish();
  }

 private:
  Value current() { return states_.back() + builder_.iota({2}) * draws_since_; }

  Value rebuilt(const Node& node, Values operands) {
    if (reads_generator(node)) {
      const Value state = current();
      ++draws_since_;
      return state;
    }
    const auto* inner = node.as<Loop>();
    if (inner == nullptr || !draws(node)) return builder_.add(node.op, operands, node.type);

    // The state comes last, so the other carried values keep their places in the loop's result.
    const Loop op = {std::make_shared<const Graph>(GeneratorThreader(*inner->body).thread(inner->carried)),
                     inner->carried + 1};
    operands.insert(operands.begin() + op.carried, current());
    const Sizes offsets = carried_offsets(op);
    const Value all = builder_.add(op, operands, {DType::u8, {offsets.back()}});
    states_.push_back(reinterpret(all, states_.front().type(), offsets[inner->carried]));
    draws_since_ = 0;
    return all;
  }

  const Graph& graph_;
  Builder builder_;
  Values states_;  // At the start, and after each loop that draws.
  int draws_since_ = 0;
};

}  // namespace

Draw draw(Builder& builder, const Shape& shape, int64_t salt) {
  const Value state = generator_state_in(builder);
  const Value key = exclusive_or(pick(state, 0, 0), builder.fill_integer({DType::i64}, salt));
  return philox(builder.iota(shape), pick(state, 0, 1), key);
}

bool draws(const Node& node) {
  const auto* loop = node.as<Loop>();
  return loop != nullptr ? std::ranges::any_of(loop->body->nodes, draws) : reads_generator(node);
}

Graph thread_generator(Graph graph) {
  if (std::ranges::none_of(graph.nodes, draws)) return graph;
  return GeneratorThreader(graph).thread(std::nullopt);
}

}  // namespace wootz::ops
