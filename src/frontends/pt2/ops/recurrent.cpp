#include "base/error.hpp"
#include "compiler/ops/control_flow.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/lowering.hpp"

// LSTM, GRU and plain RNN. One matmul takes in the whole sequence, and a loop does the rest, so the graph
// does not grow with the sequence.

namespace wootz::pt2 {
namespace {

using ir::Size;
using ops::Value;
using ops::Values;

// Gives the next state, whose first value is the output. The input and the first value of the state have each
// been through their linear layer. All is widened.
using Cell = Values (*)(Value input, Value hidden, const Values& state);

Value gate(Value gates, int index, const Size& width) { return ops::slice(gates, -1, width * index, width); }

Values tanh_cell(Value input, Value hidden, const Values& /*state*/) { return {tanh(input + hidden)}; }
Values relu_cell(Value input, Value hidden, const Values& /*state*/) { return {ops::relu(input + hidden)}; }

Values gru_cell(Value input, Value hidden, const Values& state) {
  const Size& width = state[0].extent(-1);
  const Value reset = ops::sigmoid(gate(input, 0, width) + gate(hidden, 0, width));
  const Value keep = ops::sigmoid(gate(input, 1, width) + gate(hidden, 1, width));
  const Value fresh = tanh(gate(input, 2, width) + reset * gate(hidden, 2, width));
  return {(state[0] - fresh) * keep + fresh};
}

Values lstm_cell(Value input, Value hidden, const Values& state) {
  require(state.size() == 2, "`hx` does not hold two tensors");
  const auto sum = [&](int index) {
    return gate(input, index, state[1].extent(-1)) + gate(hidden, index, state[1].extent(-1));
  };
  const Value memory = ops::sigmoid(sum(1)) * state[1] + ops::sigmoid(sum(0)) * tanh(sum(2));
  return {ops::sigmoid(sum(3)) * tanh(memory), memory};
}

// The weights that the state goes through.
struct Recurrence {
  Cell cell;
  Value weight;
  ops::OptionalValue bias;
  ops::OptionalValue projection;

  Values step(Value input, Values state) const {
    const DType dtype = state[0].dtype();
    const Value hidden = ops::linear(state[0], weight, bias);
    for (Value& part : state) part = ops::widen(part);
    state = cell(ops::widen(input), ops::widen(hidden), state);
    for (Value& part : state) part = ops::convert(part, dtype);
    if (projection) state[0] = ops::linear(state[0], *projection, {});
    return state;
  }
};

// Runs over `inputs`, [time, batch, gates]. Gives the output at each time, and leaves the last `state`.
Value scan_over_time(const Recurrence& recurrence, Value inputs, Values& state, bool backwards) {
  ops::Builder& builder = inputs.builder();
  const Size length = inputs.extent(0);
  Values carried = {builder.fill_size({}, 0),
                    builder.fill({state[0].dtype(), {length, state[0].extent(0), state[0].extent(1)}}, 0)};
  carried.insert(carried.end(), state.begin(), state.end());
  Values captured = {inputs, recurrence.weight};
  if (recurrence.bias) captured.push_back(*recurrence.bias);
  if (recurrence.projection) captured.push_back(*recurrence.projection);

  const auto iterate = [&](ops::Builder& body, const Values& before, const Values& seen) {
    const Recurrence inner{recurrence.cell, seen[1],
                           recurrence.bias ? ops::OptionalValue(seen[2]) : std::nullopt,
                           recurrence.projection ? ops::OptionalValue(seen.back()) : std::nullopt};
    const Value time = backwards ? body.fill_size({}, length - 1) - before[0] : before[0];
    const auto now = [&](Value sequence) { return ops::select_by_index(sequence, 0, {time}, false); };
    Values after = inner.step(ops::gather(seen[0], now(seen[0])), {before.begin() + 2, before.end()});
    const Value done = before[0] + 1;
    after.insert(after.begin(), {done, ops::scatter(before[1], now(before[1]), after[0], false)});
    return ops::Iteration{after, done < body.fill_size({}, length)};
  };
  builder.guard(ir::less(0, length), "a sequence is not empty");
  const Values last = ops::loop(builder.fill_integer({DType::boolean}, 1), carried, captured, iterate);
  state.assign(last.begin() + 2, last.end());
  return last[1];
}

Values initial_state(AtenCall& c) {
  return c.argument("hx").kind == Argument::Kind::list ? c.values("hx") : Values{c.value("hx")};
}

template <Cell cell>
Results one_step(AtenCall& c) {
  const Recurrence recurrence{cell, c.value("w_hh"), c.optional_value("b_hh")};
  return recurrence.step(ops::linear(c.value("input"), c.value("w_ih"), c.optional_value("b_ih")),
                         initial_state(c));
}

template <Cell cell>
Results layers(AtenCall& c) {
  const int64_t count = c.integer("num_layers");
  const bool drops = c.real("dropout") != 0 && count > 1;
  require(!c.flag("train") || !drops, "dropout is not supported; call model.eval() before exporting");
  const int directions = c.flag("bidirectional") ? 2 : 1;
  const bool has_biases = c.flag("has_biases");
  const Values initial = initial_state(c);
  const bool projects = initial.front().extent(-1) != initial.back().extent(-1);
  // For each layer and direction: two weights, perhaps their biases, and perhaps a projection.
  const Values parameters = c.values("params");
  const int64_t each = 2 + (has_biases ? 2 : 0) + (projects ? 1 : 0);
  require(count > 0 && std::ssize(parameters) / (each * directions) == count,
          "`params` does not fit the layers");
  Value x = c.value("input");
  require(x.rank() == 3 && initial[0].rank() == 3, "it is supported only with a batch of sequences");
  if (c.flag("batch_first")) x = ops::transpose(x, 0, 1);

  std::vector<Values> finals(initial.size());
  for (int64_t layer = 0; layer < count; ++layer) {
    Values outputs;
    for (int direction = 0; direction < directions; ++direction) {
      const int64_t index = layer * directions + direction;
      const auto parameter = [&](bool exists, int64_t i) {
        return exists ? ops::OptionalValue(parameters[index * each + i]) : std::nullopt;
      };
      const Recurrence recurrence{cell, parameters[index * each + 1], parameter(has_biases, 3),
                                  parameter(projects, each - 1)};
      Values state;
      for (const Value part : initial) state.push_back(ops::pick(part, 0, index));
      const Value inputs = ops::linear(x, parameters[index * each], parameter(has_biases, 2));
      outputs.push_back(scan_over_time(recurrence, inputs, state, direction == 1));
      for (size_t i = 0; i < state.size(); ++i) finals[i].push_back(ops::unsqueeze(state[i], 0));
    }
    x = ops::concat(outputs, 2);
  }
  Values results = {c.flag("batch_first") ? ops::transpose(x, 0, 1) : x};
  for (const Values& parts : finals) results.push_back(ops::concat(parts, 0));
  return results;
}

constexpr Lowering recurrent_table[] = {
    {"lstm.input", layers<lstm_cell>},      {"gru.input", layers<gru_cell>},
    {"rnn_tanh.input", layers<tanh_cell>},  {"rnn_relu.input", layers<relu_cell>},
    {"lstm_cell", one_step<lstm_cell>},     {"gru_cell", one_step<gru_cell>},
    {"rnn_tanh_cell", one_step<tanh_cell>}, {"rnn_relu_cell", one_step<relu_cell>},
};

}  // namespace

std::span<const Lowering> recurrent_lowerings() { return recurrent_table; }

}  // namespace wootz::pt2
