#include "compiler/ops/recurrent.hpp"
#include "base/joined.hpp"
#include "compiler/ops/activation.hpp"
#include "compiler/ops/assertion.hpp"
#include "frontends/onnx/lowering.hpp"
#include "frontends/onnx/ops/named_activation.hpp"

namespace wootz::onnx {
namespace {

using ir::Size;
using ops::Cell;
using ops::Value;

enum RecurrentInput : uint8_t { rnn_biases = 3, rnn_lengths, rnn_initial_state, rnn_peepholes = 7 };

// A copy of `usual` for each direction, with the activations that the node names.
std::vector<Cell> cells_of(OnnxCall& c, const Cell& usual, int directions) {
  std::vector<Cell> cells(directions, usual);
  std::vector<ops::Activation*> slots;
  for (Cell& cell : cells) {
    if (cell.kind != Cell::Kind::plain) slots.push_back(&cell.gate);
    slots.push_back(&cell.candidate);
    if (cell.kind == Cell::Kind::lstm) slots.push_back(&cell.output);
  }
  std::vector<std::string> names = c.texts("activations");
  // RNN's default has two, whatever the direction.
  if (usual.kind == Cell::Kind::plain && names.size() == 2) names.resize(directions);
  require(names.empty() || names.size() == slots.size(), "it has {} activations where it needs {}",
          names.size(), slots.size());
  const ActivationParameters parameters{in_turn(c.reals("activation_alpha")),
                                        in_turn(c.reals("activation_beta"))};
  for (size_t i = 0; i < names.size(); ++i) *slots[i] = named_activation(names[i], parameters);
  if (!c.has("clip")) return cells;

  const double limit = c.real("clip");
  require(limit > 0, "clip must be positive, not {}", limit);
  for (Cell& cell : cells) {
    for (ops::Activation* slot : {&cell.gate, &cell.candidate})
      *slot = [limit, activation = *slot](Value x) { return activation(ops::clamp(x, -limit, limit)); };
  }
  return cells;
}

ops::OptionalValue sequence_lengths(OnnxCall& c, Value x) {
  if (!c.has(rnn_lengths)) return std::nullopt;
  const Value lengths = ops::assume_shape(ops::convert(c.value(rnn_lengths), DType::i64), {x.extent(1)},
                                          "the shape of sequence_lens and the batch size");
  const Value fits = ~(lengths < 0) & (lengths <= c.builder().fill_size({}, x.extent(0)));
  ops::add_assertion(ops::reduce_all(ir::ScalarOp::min, fits), std::nullopt,
                     "each of sequence_lens is between 0 and the length of the input");
  return lengths;
}

Results lower_recurrent(OnnxCall& c, const Cell& usual) {
  const auto [directions, is_reversed] = c.named<std::pair<int, bool>>(
      "direction", {{"forward", {1, false}}, {"reverse", {1, true}}, {"bidirectional", {2, false}}});
  const bool is_batch_first = c.flag("layout");
  const auto swapped = [&](Value v) { return is_batch_first ? ops::transpose(v, 0, 1) : v; };
  const Value x = swapped(c.value(0));
  require(x.rank() == 3 && is_float(x.dtype()), "it needs a batch of sequences of floats, not {}", x.type());

  const bool is_lstm = usual.kind == Cell::Kind::lstm;
  const Size width = c.has("hidden_size") ? c.integer("hidden_size") : c.value(2).extent(-1);
  const Size gates = width * (is_lstm ? 4 : usual.kind == Cell::Kind::gru ? 3 : 1);
  const auto shaped = [&, count = directions](Value v, const ir::Shape& shape, std::string_view name) {
    require(v.dtype() == x.dtype(), "{} is of {}, but the input of {}", name, v.dtype(), x.dtype());
    return ops::assume_shape(v, joined({count}, shape), fmt::format("the sizes that {} has and needs", name));
  };
  const Value input_weights = shaped(c.value(1), {gates, c.value(1).extent(-1)}, "W");
  const Value hidden_weights = shaped(c.value(2), {gates, width}, "R");

  std::vector<ops::RecurrentLayer> layers;
  for (const Cell& cell : cells_of(c, usual, directions)) {
    const auto own = [&](Value both) { return ops::pick(both, 0, std::ssize(layers)); };
    ops::RecurrentLayer layer{
        own(input_weights), {}, {cell, own(hidden_weights)}, is_reversed || !layers.empty()};
    if (c.has(rnn_biases)) {
      const Value biases = own(shaped(c.value(rnn_biases), {2 * gates}, "B"));
      layer.input_bias = ops::slice(biases, 0, 0, gates);
      layer.recurrence.bias = ops::slice(biases, 0, gates, gates);
    }
    if (is_lstm && c.has(rnn_peepholes))
      layer.recurrence.peepholes = own(shaped(c.value(rnn_peepholes), {3 * width}, "P"));
    layers.push_back(layer);
  }
  ops::Values initial;
  for (int input = rnn_initial_state; input <= rnn_initial_state + (is_lstm ? 1 : 0); ++input) {
    initial.push_back(c.has(input)
                          ? shaped(swapped(c.value(input)), {x.extent(1), width}, "the initial state")
                          : c.builder().fill({x.dtype(), {directions, x.extent(1), width}}, 0));
  }

  const ops::OptionalValue lengths = sequence_lengths(c, x);
  const auto [outputs, state] = ops::recurrent_network(x, layers, directions, initial, lengths);
  const Value by_direction = ops::reshape(outputs, {x.extent(0), x.extent(1), directions, width});
  ops::Values results = {is_batch_first ? swapped(by_direction) : ops::transpose(by_direction, 1, 2)};
  // As in ONNX Runtime, an empty sequence ends in zeros.
  for (const Value part : state)
    results.push_back(swapped(lengths ? ops::select(ops::unsqueeze(*lengths, 1) > 0, part, 0) : part));
  return results;
}

Results lower_gru(OnnxCall& c) {
  const Cell cell{
      .kind = Cell::Kind::gru, .places = {1, 0, 2}, .resets_first = !c.flag("linear_before_reset")};
  return lower_recurrent(c, cell);
}

Results lower_lstm(OnnxCall& c) {
  const Cell cell{.kind = Cell::Kind::lstm, .places = {0, 2, 3, 1}, .couples_gates = c.flag("input_forget")};
  return lower_recurrent(c, cell);
}

constexpr Lowering recurrent_table[] = {
    {"RNN", [](OnnxCall& c) { return lower_recurrent(c, ops::tanh_cell()); }},
    {"GRU", lower_gru},
    {"LSTM", lower_lstm},
};

}  // namespace

std::span<const Lowering> recurrent_lowerings() { return recurrent_table; }

}  // namespace wootz::onnx
