#include "inspect/check/subject.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "compiler/ir/access.hpp"
#include "compiler/ir/kernel_shape.hpp"
#include "runtime/context.hpp"
#include "runtime/cuda/model.hpp"

namespace wootz::inspect {

using namespace ir;

namespace {

std::vector<bool> held_values(const Graph& graph) {
  std::vector<bool> held;
  for (const SourceValue& value : graph.values) held.push_back(value.place.status == ValueStatus::held);
  return held;
}

// One call of generated code, watched step by step.
class Execution {
 public:
  Execution(const Graph& graph, const std::vector<plan::CpuStep>& launches, const std::vector<Array>& inputs,
            const Subject::Sink& sink)
      : graph_(graph), launches_(launches), inputs_(inputs), interpreter_(graph, inputs), sink_(sink) {
    for (size_t i = 0; i < graph.values.size(); ++i) {
      const ValueLocation& place = graph.values[i].place;
      if (place.status == ValueStatus::held) values_in_[source_of(graph, place.node)].push_back(i);
    }
  }

  Results run(const std::shared_ptr<const runtime::Model>& model, size_t entry) {
    for (const auto& [id, values] : values_in_) {
      if (!needs_code(graph_[id])) show(id, interpreter_.evaluate(id, {}));
    }
    Results results{.inputs = inputs_};
    for (Array& input : results.inputs) input.bytes = Bytes::copy_of(input.bytes.text());
    gpu_ = model->gpu();
    runtime::Context context(model);
    context.observe_steps([&](const runtime::StepReport& report) { read_results(report); });
    results.outputs = context.run(entry, results.inputs);
    for (const auto& [target, value] : graph_.writes) {
      const auto* state = graph_[target].as<State>();
      if (state != nullptr && addresses_.contains(value)) results.state[state->name] = copy_of(value);
    }
    return results;
  }

 private:
  void read_results(const runtime::StepReport& report) {
    const plan::CpuStep& launch = launches_[report.step];
    for (const NodeId id : launch.fused.results) {
      const auto buffer = std::ranges::find(launch.kernel.buffers, id);
      invariant(buffer != launch.kernel.buffers.end(), "a kernel has a buffer for each result");
      addresses_[id] = {report.buffers[buffer - launch.kernel.buffers.begin()], report.device};
      if (graph_[id].is<Measure>()) interpreter_.measure(id, copy_of(id));
      if (wanted_ && values_in_.contains(id)) show(id, copy_of(id));
    }
  }

  Array copy_of(NodeId id) const {
    std::vector<int64_t> shape;
    for (const Size& extent : graph_[id].type.shape)
      shape.push_back(evaluate(extent, interpreter_.bindings()));
    Array array = Array::allocate(graph_[id].type.dtype, shape);
    const auto [address, device] = addresses_.at(id);
    if (device == Device::cuda) {
      gpu_->gpu().download({array.bytes.mutable_data(), array.bytes.size()}, address);
    } else {
      std::copy_n(static_cast<const std::byte*>(address), array.bytes.size(), array.bytes.mutable_data());
    }
    return array;
  }

  void show(NodeId id, const Array& array) {
    for (const size_t value : values_in_.at(id)) {
      if (!wanted_) return;
      const ValueLocation& place = graph_.values[value].place;
      const Array whole = place.node == id ? array : interpreter_.evaluate(place.node, {array});
      wanted_ = sink_(value, read_value(place, whole, interpreter_.bindings()));
    }
  }

  const Graph& graph_;
  const std::vector<plan::CpuStep>& launches_;
  const std::vector<Array>& inputs_;
  Interpreter interpreter_;  // Only for views, and for nodes without operands.
  const Subject::Sink& sink_;
  bool wanted_ = true;
  std::map<NodeId, std::vector<size_t>> values_in_;  // Each node's, with those of its views.
  std::map<NodeId, std::pair<const void*, Device>> addresses_;
  const runtime::cuda::Model* gpu_ = nullptr;
};

}  // namespace

std::vector<std::vector<size_t>> values_by_node(const Graph& graph) {
  std::vector<std::vector<size_t>> values(graph.size());
  for (size_t i = 0; i < graph.values.size(); ++i) {
    const ValueLocation& place = graph.values[i].place;
    if (place.status == ValueStatus::held) values[place.node].push_back(i);
  }
  return values;
}

Array read_value(const ValueLocation& place, const Array& whole, const std::vector<Binding>& bindings) {
  if (!place.region) return whole;
  return evaluate({.op = View{place.region->access}, .type = {whole.dtype, place.region->shape}}, {whole},
                  bindings);
}

Subject interpreted(const Graph& graph, const std::vector<Array>& inputs) {
  const auto run = [&](const Subject::Sink& sink) -> Results {
    const std::vector<std::vector<size_t>> values = values_by_node(graph);
    Interpreter interpreter(graph, inputs);
    while (!interpreter.done()) {
      const NodeId id = interpreter.next();
      const Array& whole = interpreter.step();
      for (const size_t value : values[id]) {
        if (!sink(value, read_value(graph.values[value].place, whole, interpreter.bindings()))) return {};
      }
    }
    return interpreter.finish();
  };
  return {held_values(graph), run};
}

Subject executed(const std::shared_ptr<const runtime::Model>& model, size_t entry, const Graph& graph,
                 const std::vector<plan::CpuStep>& launches, const std::vector<Array>& inputs) {
  std::vector<bool> stored(graph.size());
  for (const plan::CpuStep& launch : launches) {
    for (const NodeId id : launch.fused.results) stored[id] = true;
  }
  std::vector<bool> shows = held_values(graph);
  for (size_t i = 0; i < shows.size(); ++i) {
    if (!shows[i]) continue;
    const NodeId memory = source_of(graph, graph.values[i].place.node);
    shows[i] = stored[memory] || !needs_code(graph[memory]);
  }
  return {shows, [&, entry](const Subject::Sink& sink) {
            return Execution(graph, launches, inputs, sink).run(model, entry);
          }};
}

Subject replayed(const Graph& graph, const Recording& recording) {
  std::vector<bool> shows(graph.values.size());
  for (const auto& [value, array] : recording.values) shows.at(value) = true;
  return {shows, [&](const Subject::Sink& sink) {
            for (const auto& [value, array] : recording.values) {
              if (!sink(value, array)) break;
            }
            return recording.results;
          }};
}

}  // namespace wootz::inspect
