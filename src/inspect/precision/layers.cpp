#include "inspect/precision/layers.hpp"

#include <algorithm>
#include <tuple>

#include "compiler/compile.hpp"
#include "compiler/precision/narrow_precision.hpp"
#include "inspect/check/difference.hpp"
#include "inspect/check/subject.hpp"

namespace wootz::inspect {

using namespace ir;

namespace {

LayerPrecision layer_of(const Graph& graph, NodeId product, const compiler::PrecisionChoice& choice) {
  const std::optional<SourceId> id = graph.provenance->main_source(graph[product].origin);
  const SourceOp source = id ? graph.provenance->sources()[*id] : SourceOp{fmt::format("%{}", product)};
  return {graph.name, id, source.name, source.module, choice.precision, choice.fixed_scale, choice.reason};
}

// A graph's values, for one who asks for them in much the order of its nodes, and for each only once.
class ValuesOnDemand {
 public:
  ValuesOnDemand(const Graph& graph, const std::vector<Array>& inputs, std::vector<bool> wanted)
      : interpreter_(graph, inputs), wanted_(std::move(wanted)) {}

  Array take(NodeId id) {
    while (!ready_.contains(id)) {
      const NodeId next = interpreter_.next();
      const Array& value = interpreter_.step();
      if (wanted_[next]) ready_.emplace(next, value);
    }
    return ready_.extract(id).mapped();
  }

 private:
  Interpreter interpreter_;
  std::vector<bool> wanted_;
  std::map<NodeId, Array> ready_;
};

// Value i of `narrow` is what has become of node i of `wide`. Gives the error of each that is there whole.
// The narrow graph carries on from the wide one's value, so no error is counted twice.
std::vector<std::optional<double>> local_errors(const Graph& wide, const Graph& narrow,
                                                const std::vector<Array>& inputs) {
  std::vector<bool> is_whole;
  for (const SourceValue& value : narrow.values) {
    const ValueLocation& place = value.place;
    is_whole.push_back(place.status == ValueStatus::held && !place.region &&
                       narrow[place.node].type == wide[is_whole.size()].type);
  }
  ValuesOnDemand exact(wide, inputs, is_whole);
  const std::vector<std::vector<size_t>> held = values_by_node(narrow);
  std::vector<std::optional<double>> errors(wide.size());
  for (Interpreter interpreter(narrow, inputs); !interpreter.done();) {
    const NodeId id = interpreter.next();
    Array& own = interpreter.step();
    for (const size_t original : held[id]) {
      if (!is_whole[original]) continue;
      Array expected = exact.take(original);
      errors[original] = error_between(own, expected);
      own = std::move(expected);
    }
  }
  return errors;
}

}  // namespace

compiler::Options listing_layers(compiler::Options options, std::vector<LayerPrecision>& layers) {
  options.take_choice = [&layers](const Graph& graph, NodeId product, const auto& choice) {
    layers.push_back(layer_of(graph, product, choice));
  };
  return options;
}

std::vector<LayerPrecision> rank_layers(const Module& wide, size_t entry, const std::vector<Array>& inputs,
                                        const compiler::Options& options,
                                        const std::vector<LayerPrecision>& chosen) {
  Graph graph = precision::with_folded_weights(wide.entries[entry]);
  graph.values.clear();
  for (const NodeId id : graph.forwards()) graph.values.push_back({.place = {.node = id}});

  // It is narrowed again without calibration, since layers with fixed scales hand each other codes, and no
  // float result is there to compare.
  std::vector<LayerPrecision> layers;
  std::vector<NodeId> products;  // Of those layers. One in the body of a loop has none.
  const auto take_choice = [&](const Graph& part, NodeId product, const auto& choice) {
    layers.push_back(layer_of(part, product, choice));
    products.push_back(part.values.size() == graph.size() ? product : no_node);
  };
  Module narrow{{graph}, wide.stage};
  compiler::run_passes(narrow, {*std::ranges::find(options.passes, narrowing_pass, &compiler::Pass::name)},
                       {.precision = options.precision,
                        .keep_wide = options.keep_wide,
                        .take_choice = take_choice,
                        .passes = options.passes});

  const std::vector<std::optional<double>> errors = local_errors(graph, narrow.entries[0], inputs);
  for (size_t i = 0; i < layers.size(); ++i) {
    const Precision measured = layers[i].precision;
    if (!options.calibration.empty()) layers[i] = chosen.at(i);  // Such a model has one entry point.
    if (measured != Precision::none && measured == layers[i].precision && products[i] != no_node)
      layers[i].error = errors[products[i]];
  }
  std::ranges::sort(layers, [](const LayerPrecision& a, const LayerPrecision& b) {
    return std::tie(b.error, a.id) < std::tie(a.error, b.id);
  });
  return layers;
}

std::vector<std::string> worth_keeping_wide(const std::vector<LayerPrecision>& ranked) {
  constexpr size_t most = 4;
  constexpr double times_the_median = 2;
  const auto measured =
      std::ranges::count_if(ranked, [](const LayerPrecision& layer) { return layer.error.has_value(); });
  std::vector<std::string> modules;
  for (const LayerPrecision& layer : std::span(ranked).first(measured)) {
    if (modules.size() == most || *layer.error <= times_the_median * *ranked[measured / 2].error) break;
    if (!layer.module.empty() && std::ranges::count(modules, layer.module) == 0)
      modules.push_back(layer.module);
  }
  return modules;
}

}  // namespace wootz::inspect
