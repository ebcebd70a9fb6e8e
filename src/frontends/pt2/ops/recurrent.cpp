#include "compiler/ops/recurrent.hpp"
#include "base/error.hpp"
#include "base/joined.hpp"
#include "compiler/ops/control_flow.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/lowering.hpp"

namespace wootz::pt2 {
namespace {

using ops::Value;
using ops::Values;

Values initial_state(AtenCall& c) {
  return c.argument("hx").kind == Argument::Kind::list ? c.values("hx") : Values{c.value("hx")};
}

template <ops::Cell (*cell)()>
Results one_step(AtenCall& c) {
  const ops::RecurrentLayer layer{
      c.value("w_ih"), c.optional_value("b_ih"), {cell(), c.value("w_hh"), c.optional_value("b_hh")}};
  return layer.step(c.value("input"), initial_state(c));
}

// For each layer and direction, `params` has two weights, perhaps their biases, and perhaps a projection.
std::vector<ops::RecurrentLayer> layers_of(AtenCall& c, const ops::Cell& cell, int directions,
                                           bool projects) {
  const Values parameters = c.values("params");
  const bool has_biases = c.flag("has_biases");
  const int64_t each = 2 + (has_biases ? 2 : 0) + (projects ? 1 : 0);
  const int64_t count = c.integer("num_layers");
  require(count > 0 && std::ssize(parameters) / (each * directions) == count,
          "`params` does not fit the layers");
  std::vector<ops::RecurrentLayer> layers;
  for (int64_t first = 0; first < count * directions * each; first += each) {
    const auto parameter = [&](bool exists, int64_t i) {
      return exists ? ops::OptionalValue(parameters[first + i]) : std::nullopt;
    };
    layers.push_back({parameters[first],
                      parameter(has_biases, 2),
                      {cell, parameters[first + 1], parameter(has_biases, 3), parameter(projects, each - 1)},
                      std::ssize(layers) % directions == 1});
  }
  return layers;
}

template <ops::Cell (*cell)()>
Results layers(AtenCall& c) {
  const bool drops = c.real("dropout") != 0 && c.integer("num_layers") > 1;
  require(!c.flag("train") || !drops, "dropout is not supported; call model.eval() before exporting");
  const int directions = c.flag("bidirectional") ? 2 : 1;
  const Values initial = initial_state(c);
  const bool projects = initial.front().extent(-1) != initial.back().extent(-1);
  const auto swapped_if_batch_first = [&](Value x) {
    return c.flag("batch_first") ? ops::transpose(x, 0, 1) : x;
  };
  const auto [outputs, state] =
      ops::recurrent_network(swapped_if_batch_first(c.value("input")),
                             layers_of(c, cell(), directions, projects), directions, initial);
  return joined({swapped_if_batch_first(outputs)}, state);
}

constexpr Lowering recurrent_table[] = {
    {"lstm.input", layers<ops::lstm_cell>},      {"gru.input", layers<ops::gru_cell>},
    {"rnn_tanh.input", layers<ops::tanh_cell>},  {"rnn_relu.input", layers<ops::relu_cell>},
    {"lstm_cell", one_step<ops::lstm_cell>},     {"gru_cell", one_step<ops::gru_cell>},
    {"rnn_tanh_cell", one_step<ops::tanh_cell>}, {"rnn_relu_cell", one_step<ops::relu_cell>},
};

}  // namespace

std::span<const Lowering> recurrent_lowerings() { return recurrent_table; }

}  // namespace wootz::pt2
