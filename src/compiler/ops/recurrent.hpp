#pragma once

#include "base/error.hpp"
#include "compiler/ops/control_flow.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"

// LSTM, GRU and plain RNN, with PyTorch's order of gates. One matmul takes in the whole sequence, and a loop
// does the rest, so the graph does not grow with the sequence.
namespace wootz::ops {

// Gives the next state, whose first value is the output. The input and the first value of the state have each
// been through their linear layer. All is widened.
using Cell = Values (*)(Value input, Value hidden, const Values& state);

namespace detail {

inline Value gate(Value gates, int index, const Size& width) {
  return slice(gates, -1, width * index, width);
}

}  // namespace detail

inline Values tanh_cell(Value input, Value hidden, const Values& /*state*/) { return {tanh(input + hidden)}; }

inline Values relu_cell(Value input, Value hidden, const Values& /*state*/) { return {relu(input + hidden)}; }

inline Values gru_cell(Value input, Value hidden, const Values& state) {
  const Size& width = state[0].extent(-1);
  const Value reset = sigmoid(detail::gate(input, 0, width) + detail::gate(hidden, 0, width));
  const Value keep = sigmoid(detail::gate(input, 1, width) + detail::gate(hidden, 1, width));
  const Value fresh = tanh(detail::gate(input, 2, width) + reset * detail::gate(hidden, 2, width));
  return {(state[0] - fresh) * keep + fresh};
}

// Its state is the output and the memory.
inline Values lstm_cell(Value input, Value hidden, const Values& state) {
  require(state.size() == 2, "the state of an LSTM does not hold two tensors");
  const auto sum = [&](int index) {
    return detail::gate(input, index, state[1].extent(-1)) + detail::gate(hidden, index, state[1].extent(-1));
  };
  const Value memory = sigmoid(sum(1)) * state[1] + sigmoid(sum(0)) * tanh(sum(2));
  return {sigmoid(sum(3)) * tanh(memory), memory};
}

// The weights that the state goes through.
struct Recurrence {
  Cell cell;
  Value weight;
  OptionalValue bias;
  OptionalValue projection;

  Values step(Value input, Values state) const {
    const DType dtype = state[0].dtype();
    const Value hidden = linear(state[0], weight, bias);
    for (Value& part : state) part = widen(part);
    state = cell(widen(input), widen(hidden), state);
    for (Value& part : state) part = convert(part, dtype);
    if (projection) state[0] = linear(state[0], *projection, {});
    return state;
  }
};

namespace detail {

// Runs over `inputs`, [time, batch, gates]. Gives the output at each time, and leaves the last `state`.
inline Value scan_over_time(const Recurrence& recurrence, Value inputs, Values& state, bool backwards) {
  Builder& builder = inputs.builder();
  const Size length = inputs.extent(0);
  Values carried = {builder.fill_size({}, 0),
                    builder.fill({state[0].dtype(), {length, state[0].extent(0), state[0].extent(1)}}, 0)};
  carried.insert(carried.end(), state.begin(), state.end());
  Values captured = {inputs, recurrence.weight};
  if (recurrence.bias) captured.push_back(*recurrence.bias);
  if (recurrence.projection) captured.push_back(*recurrence.projection);

  const auto iterate = [&](Builder& body, const Values& before, const Values& seen) {
    const Recurrence inner{recurrence.cell, seen[1], recurrence.bias ? OptionalValue(seen[2]) : std::nullopt,
                           recurrence.projection ? OptionalValue(seen.back()) : std::nullopt};
    const Value time = backwards ? body.fill_size({}, length - 1) - before[0] : before[0];
    const auto now = [&](Value sequence) { return select_by_index(sequence, 0, {time}, false); };
    Values after = inner.step(gather(seen[0], now(seen[0])), {before.begin() + 2, before.end()});
    const Value done = before[0] + 1;
    after.insert(after.begin(), {done, scatter(before[1], now(before[1]), after[0], false)});
    return Iteration{after, done < body.fill_size({}, length)};
  };
  builder.guard(less(0, length), "a sequence is not empty");
  const Values last = loop(builder.fill_integer({DType::boolean}, 1), carried, captured, iterate);
  state.assign(last.begin() + 2, last.end());
  return last[1];
}

}  // namespace detail

// One direction of one layer.
struct RecurrentLayer {
  Value input_weight;
  OptionalValue input_bias;
  Recurrence recurrence;

  // Takes [batch, features], and gives the next state.
  Values step(Value x, const Values& state) const {
    return recurrence.step(linear(x, input_weight, input_bias), state);
  }
};

struct RecurrentResults {
  Value outputs;  // [time, batch, directions * width]
  Values state;   // The last, shaped as the first.
};

// Runs stacked layers over [time, batch, features]. With two directions, each layer is followed by its twin
// that runs backwards. Each part of the initial state is [layers.size(), batch, width].
inline RecurrentResults recurrent_network(Value x, const std::vector<RecurrentLayer>& layers, int directions,
                                          const Values& initial) {
  require(x.rank() == 3 && initial[0].rank() == 3, "it is supported only with a batch of sequences");
  std::vector<Values> finals(initial.size());
  for (int64_t first = 0; first < std::ssize(layers); first += directions) {
    Values outputs;
    for (int64_t index = first; index < first + directions; ++index) {
      const RecurrentLayer& layer = layers.at(index);
      Values state;
      for (const Value part : initial) state.push_back(pick(part, 0, index));
      const Value inputs = linear(x, layer.input_weight, layer.input_bias);
      outputs.push_back(detail::scan_over_time(layer.recurrence, inputs, state, index != first));
      for (size_t i = 0; i < state.size(); ++i) finals[i].push_back(unsqueeze(state[i], 0));
    }
    x = concat(outputs, 2);
  }
  RecurrentResults results{x};
  for (const Values& parts : finals) results.state.push_back(concat(parts, 0));
  return results;
}

}  // namespace wootz::ops
