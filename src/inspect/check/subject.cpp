#include "inspect/check/subject.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "compiler/ir/access.hpp"
#include "compiler/ir/input_symbols.hpp"
#include "compiler/ir/node_traits.hpp"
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

// Whether the data has given every size that it takes to read a source value from its node.
bool can_locate(const Graph& graph, size_t value, const std::vector<Binding>& bindings) {
  const auto is_known = [&](const Size& size) { return is_bound(size, bindings); };
  const auto can_read = [&](const Shape& shape, const Access& access) {
    return std::ranges::all_of(shape, is_known) && std::ranges::all_of(access.strides, is_known) &&
           is_known(access.offset);
  };
  const ValueLocation& place = graph.values[value].place;
  const Node& node = graph[place.node];
  return can_read(node.type.shape, node.is<View>() ? node.as<View>()->access : Access()) &&
         (!place.region || can_read(place.region->shape, place.region->access));
}

// For each source value, the device whose lowered graph shows it, if one does.
using ShowingDevices = std::vector<std::optional<Device>>;

ShowingDevices find_showing_devices(const std::vector<PlacedStep>& steps, const WatchedGraphs& graphs) {
  ShowingDevices shown_on(graphs.begin()->second->values.size());
  for (const auto& [device, graph] : graphs) {
    std::vector<bool> stored(graph->size());
    for (const PlacedStep& step : steps) {
      if (step.device != device) continue;
      for (const NodeId id : step.fused->results) stored[id] = true;
    }
    for (size_t i = 0; i < shown_on.size(); ++i) {
      const ValueLocation& place = graph->values[i].place;
      if (shown_on[i] || place.status != ValueStatus::held) continue;
      const NodeId memory = source_of(*graph, place.node);
      if (stored[memory] || !needs_code((*graph)[memory])) shown_on[i] = device;
    }
  }
  return shown_on;
}

// Reads the values that one device shows, as its steps store them.
class DeviceWatcher {
 public:
  DeviceWatcher(const runtime::Model& model, Device device, const Graph& graph,
                const ShowingDevices& shown_on, const std::vector<Array>& inputs, const Subject::Sink& sink,
                bool& is_wanted)
      : model_(model), graph_(graph), interpreter_(graph, inputs), sink_(sink), is_wanted_(is_wanted) {
    for (size_t i = 0; i < shown_on.size(); ++i) {
      if (shown_on[i] == device) values_in_[source_of(graph, graph.values[i].place.node)].push_back(i);
    }
  }

  void show_values_without_code() {
    for (const auto& [id, values] : values_in_) {
      if (!needs_code(graph_[id])) show(id, std::nullopt);
    }
  }

  void show_results(const PlacedStep& step, const runtime::StepReport& report) {
    for (const NodeId id : step.fused->results) {
      const auto copy = [&] {
        const auto buffer = std::ranges::find(*step.reported, id);
        invariant(buffer != step.reported->end(), "a kernel has a buffer for each result");
        return copy_of(id, report.buffers[buffer - step.reported->begin()], step.device);
      };
      if (graph_[id].is<Measure>()) {
        interpreter_.measure(id, copy());
        for (const auto& [node, stored] : std::exchange(waiting_, {})) show(node, stored);
      }
      if (is_wanted_ && values_in_.contains(id)) show(id, copy());
    }
  }

 private:
  Array copy_of(NodeId id, const void* address, Device device) const {
    std::vector<int64_t> shape;
    for (const Size& extent : graph_[id].type.shape)
      shape.push_back(evaluate(extent, interpreter_.bindings()));
    Array array = Array::allocate(graph_[id].type.dtype, shape);
    if (device == Device::cuda) {
      model_.gpu()->gpu().download({array.bytes.mutable_data(), array.bytes.size()}, address);
    } else {
      std::copy_n(static_cast<const std::byte*>(address), array.bytes.size(), array.bytes.mutable_data());
    }
    return array;
  }

  // A node that needs no code has nothing stored.
  void show(NodeId id, const std::optional<Array>& stored) {
    if (!std::ranges::all_of(values_in_.at(id), [&](size_t value) {
          return can_locate(graph_, value, interpreter_.bindings());
        })) {
      waiting_.emplace(id, stored);
      return;
    }
    const Array array = stored ? *stored : interpreter_.evaluate(id, {});
    for (const size_t value : values_in_.at(id)) {
      if (!is_wanted_) return;
      const ValueLocation& place = graph_.values[value].place;
      const Array whole = place.node == id ? array : interpreter_.evaluate(place.node, {array});
      is_wanted_ = sink_(value, read_value(place, whole, interpreter_.bindings()));
    }
  }

  const runtime::Model& model_;
  const Graph& graph_;
  Interpreter interpreter_;  // Only for views, and for nodes without operands.
  const Subject::Sink& sink_;
  bool& is_wanted_;                                  // The sink has not seen enough yet.
  std::map<NodeId, std::vector<size_t>> values_in_;  // Each node's, with those of its views.
  std::map<NodeId, std::optional<Array>> waiting_;   // To be shown once more sizes are known.
};

StateValues written_states(const runtime::Context& context, const Graph& graph) {
  const std::vector<runtime::State>& states = context.model().program().states;
  StateValues values;
  for (const Write& write : graph.writes) {
    const auto* written = graph[write.target].as<State>();
    if (written == nullptr) continue;
    const auto state = std::ranges::find(states, written->name, &runtime::State::name);
    if (state == states.end()) continue;  // No step touches it.
    const Array& array = values[state->name] = Array::allocate(state->dtype, state->shape);
    context.read_state(state - states.begin(), 0, {array.bytes.mutable_data(), array.bytes.size()});
  }
  return values;
}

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
    std::vector<std::pair<size_t, Array>> waiting;  // Until the sizes of their regions have been measured.
    while (!interpreter.done()) {
      const NodeId id = interpreter.next();
      const Array& result = interpreter.step();
      for (const size_t value : values[id]) waiting.emplace_back(value, result);
      for (const auto& [value, whole] : std::exchange(waiting, {})) {
        const ValueLocation& place = graph.values[value].place;
        if (!can_locate(graph, value, interpreter.bindings())) {
          waiting.emplace_back(value, whole);
        } else if (!sink(value, read_value(place, whole, interpreter.bindings()))) {
          return {};
        }
      }
    }
    return interpreter.finish();
  };
  return {held_values(graph), run};
}

std::vector<PlacedStep> placed_steps(const runtime::Model& model, size_t entry,
                                     const compiler::Lowering& lowering) {
  std::vector<PlacedStep> steps;
  const auto add = [&](Device device, size_t first, size_t end) {
    for (size_t i = first; i < end; ++i) {
      if (device == Device::cpu) {
        const plan::CpuStep& step = lowering.steps[entry][i];
        steps.push_back({device, i, &step.fused, &step.kernel.buffers});
      } else {
        const plan::CudaStep& step = lowering.cuda_steps[entry][i];
        steps.push_back({device, i, &step.fused, &step.fused.results});
      }
    }
  };
  if (model.gpu() == nullptr) {
    add(Device::cpu, 0, lowering.steps[entry].size());
    return steps;
  }
  for (const runtime::cuda::Split& split : model.gpu()->schedule().entries[entry].splits)
    add(split.device, split.steps().first, split.steps().end);
  return steps;
}

Subject executed(const std::shared_ptr<const runtime::Model>& model, size_t entry,
                 const std::vector<PlacedStep>& steps, const WatchedGraphs& graphs,
                 const std::vector<Array>& inputs) {
  const ShowingDevices shown_on = find_showing_devices(steps, graphs);
  std::vector<bool> shows;
  for (const std::optional<Device>& device : shown_on) shows.push_back(device.has_value());
  const auto run = [&model, &inputs, entry, steps, graphs, shown_on](const Subject::Sink& sink) {
    bool is_wanted = true;
    std::map<Device, DeviceWatcher> watchers;
    for (const auto& [device, graph] : graphs) {
      watchers.try_emplace(device, *model, device, *graph, shown_on, inputs, sink, is_wanted)
          .first->second.show_values_without_code();
    }
    Results results{.inputs = inputs};
    for (Array& input : results.inputs) input.bytes = Bytes::copy_of(input.bytes.text());
    runtime::Context context(model);
    auto next = steps.begin();
    context.observe_steps([&](const runtime::StepReport& report) {
      const PlacedStep& step = *next++;
      if (watchers.contains(step.device)) watchers.at(step.device).show_results(step, report);
    });
    results.outputs = context.run(entry, results.inputs);
    results.state = written_states(context, *graphs.begin()->second);
    return results;
  };
  return {shows, run};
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
