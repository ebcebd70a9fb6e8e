#pragma once

#include <array>

#include "base/error.hpp"
#include "compiler/ops/control_flow.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"

// LSTM, GRU and plain RNN. One matmul takes in the whole sequence, and a loop does the rest, so the graph
// does not grow with the sequence.
namespace wootz::ops {

using Activation = std::function<Value(Value)>;

// The arithmetic of one step. The defaults are PyTorch's.
struct Cell {
  enum class Kind : uint8_t { plain, gru, lstm };

  Kind kind = Kind::plain;
  // Where the weights have an LSTM's input gate, forget gate, candidate and output gate, or a GRU's reset
  // gate, update gate and candidate.
  std::array<int, 4> places = {0, 1, 2, 3};
  Activation gate = sigmoid;
  Activation candidate = tanh;  // Also the only one of a plain cell.
  Activation output = tanh;     // Of an LSTM's memory.
  bool couples_gates = false;   // An LSTM forgets as much as it takes in.
  bool resets_first = false;    // A GRU resets its state before the linear layer, and not after it.
};

inline Cell tanh_cell() { return {}; }
inline Cell relu_cell() { return {.candidate = relu}; }
inline Cell gru_cell() { return {Cell::Kind::gru}; }
inline Cell lstm_cell() { return {Cell::Kind::lstm}; }

// The weights that the state goes through. The state is the output, and for an LSTM also the memory.
struct Recurrence {
  Cell cell;
  Value weight;
  OptionalValue bias;
  OptionalValue projection;
  OptionalValue peepholes;  // How much of an LSTM's memory each gate sees, laid out as the gates are.

  // Gives the next state. `input` has been through its linear layer.
  Values step(Value input, Values state) const {
    const DType dtype = state[0].dtype();
    switch (cell.kind) {
      case Cell::Kind::plain: state = {cell.candidate(widen(input) + hidden(state[0]))}; break;
      case Cell::Kind::gru: state = {gru_step(widen(input), state[0])}; break;
      case Cell::Kind::lstm: state = lstm_step(widen(input), state); break;
    }
    for (Value& part : state) part = convert(part, dtype);
    if (projection) state[0] = linear(state[0], *projection, {});
    return state;
  }

  // A loop's body replaces these with its own.
  std::vector<Value*> tensors() {
    std::vector<Value*> all = {&weight};
    for (OptionalValue* optional : {&bias, &projection, &peepholes}) {
      if (*optional) all.push_back(&**optional);
    }
    return all;
  }

 private:
  Value hidden(Value output) const { return widen(linear(output, weight, bias)); }

  Value gru_step(Value input, Value output) const {
    const Size& width = output.extent(-1);
    const auto part = [&](Value gates, int index) {
      return slice(gates, -1, width * cell.places[index], width);
    };
    // Where the state is reset first, the candidate, which comes last, has a product of its own.
    const auto hidden_rows = [&](Value x, const Size& start, const Size& count) {
      const OptionalValue shift = bias ? OptionalValue(slice(*bias, 0, start, count)) : std::nullopt;
      return widen(linear(convert(x, output.dtype()), slice(weight, 0, start, count), shift));
    };
    const Value gates = cell.resets_first ? hidden_rows(output, 0, 2 * width) : hidden(output);
    const Value reset = cell.gate(part(input, 0) + part(gates, 0));
    const Value keep = cell.gate(part(input, 1) + part(gates, 1));
    const Value recalled =
        cell.resets_first ? hidden_rows(reset * widen(output), 2 * width, width) : reset * part(gates, 2);
    const Value fresh = cell.candidate(part(input, 2) + recalled);
    return (widen(output) - fresh) * keep + fresh;
  }

  Values lstm_step(Value input, const Values& state) const {
    require(state.size() == 2, "the state of an LSTM does not hold two tensors");
    const Value gates = input + hidden(state[0]);  // Whole, so that it is the matmul's epilogue.
    const Value old = widen(state[1]);
    const auto part = [&](Value x, int index) {
      return slice(x, -1, old.extent(-1) * cell.places[index], old.extent(-1));
    };
    const auto gate = [&](int index, Value seen) {
      return cell.gate(peepholes ? part(gates, index) + part(widen(*peepholes), index) * seen
                                 : part(gates, index));
    };
    const Value taken = gate(0, old);
    const Value memory =
        (cell.couples_gates ? 1 - taken : gate(1, old)) * old + taken * cell.candidate(part(gates, 2));
    return {gate(3, memory) * cell.output(memory), memory};
  }
};

// One direction of one layer.
struct RecurrentLayer {
  Value input_weight;
  OptionalValue input_bias;
  Recurrence recurrence;
  bool runs_backwards = false;

  // Takes [batch, features], and gives the next state.
  Values step(Value x, const Values& state) const {
    return recurrence.step(linear(x, input_weight, input_bias), state);
  }
};

namespace detail {

// Runs over [time, batch, features]. Gives the output at each time, and leaves the last `state`.
inline Value scan_over_time(const RecurrentLayer& layer, Value x, Values& state, OptionalValue lengths) {
  Builder& builder = x.builder();
  const Size& length = x.extent(0);
  Values carried = {builder.fill_size({}, 0),
                    builder.fill({state[0].dtype(), {length, state[0].extent(0), state[0].extent(1)}}, 0)};
  carried.insert(carried.end(), state.begin(), state.end());
  Values captured = {linear(x, layer.input_weight, layer.input_bias)};
  Recurrence recurrence = layer.recurrence;
  for (const Value* tensor : recurrence.tensors()) captured.push_back(*tensor);
  if (lengths) captured.push_back(unsqueeze(*lengths, 1));

  const auto iterate = [&](Builder& body, const Values& before, const Values& seen) {
    for (size_t next = 1; Value* tensor : recurrence.tensors()) *tensor = seen[next++];
    const Value time = layer.runs_backwards ? body.fill_size({}, length - 1) - before[0] : before[0];
    const auto now = [&](Value sequence) { return select_by_index(sequence, 0, {time}, false); };
    Values after = recurrence.step(gather(seen[0], now(seen[0])), {before.begin() + 2, before.end()});
    Value output = after[0];
    if (lengths) {
      const Value is_within = time < seen.back();
      output = select(is_within, output, 0);
      for (size_t i = 0; i < after.size(); ++i) after[i] = select(is_within, after[i], before[2 + i]);
    }
    const Value done = before[0] + 1;
    after.insert(after.begin(), {done, scatter(before[1], now(before[1]), output, false)});
    return Iteration{after, done < body.fill_size({}, length)};
  };
  builder.guard(less(0, length), "a sequence is not empty");
  const Values last = loop(builder.fill_integer({DType::boolean}, 1), carried, captured, iterate);
  state.assign(last.begin() + 2, last.end());
  return last[1];
}

}  // namespace detail

struct RecurrentResults {
  Value outputs;  // [time, batch, directions * width]
  Values state;   // The last, shaped as the first.
};

// Runs stacked layers over [time, batch, features]. With two directions, each layer is followed by its twin.
// Each part of the initial state is [layers.size(), batch, width]. With int64 `lengths`, [batch], the times
// past the end of a sequence give zeros and leave its state alone.
inline RecurrentResults recurrent_network(Value x, const std::vector<RecurrentLayer>& layers, int directions,
                                          const Values& initial, OptionalValue lengths = {}) {
  require(x.rank() == 3 && initial[0].rank() == 3, "it is supported only with a batch of sequences");
  std::vector<Values> finals(initial.size());
  for (int64_t first = 0; first < std::ssize(layers); first += directions) {
    Values outputs;
    for (int64_t index = first; index < first + directions; ++index) {
      Values state;
      for (const Value part : initial) state.push_back(pick(part, 0, index));
      outputs.push_back(detail::scan_over_time(layers.at(index), x, state, lengths));
      for (size_t i = 0; i < state.size(); ++i) finals[i].push_back(unsqueeze(state[i], 0));
    }
    x = concat(outputs, 2);
  }
  RecurrentResults results{x};
  for (const Values& parts : finals) results.state.push_back(concat(parts, 0));
  return results;
}

}  // namespace wootz::ops
