#include "inspect/check/compare.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "compiler/ops/generator.hpp"
#include "inspect/check/rounding.hpp"
#include "runtime/signature.hpp"

namespace wootz::inspect {

using namespace ir;

namespace {

std::string type_text_of(const Array& array) { return runtime::type_text(array.dtype, array.shape); }

// A checkpoint is a node of the reference that the subject shows a value of.
class CheckpointComparer {
 public:
  CheckpointComparer(const Graph& graph, const std::vector<Array>& inputs, const std::vector<bool>& shows,
                     std::optional<double> tolerance)
      : graph_(graph), interpreter_(graph, inputs), tolerance_(tolerance), awaited_(values_by_node(graph)) {
    invariant(shows.size() == graph.values.size(), "passes keep every source value");
    for (const NodeId id : graph.forwards()) std::erase_if(awaited_[id], [&](size_t i) { return !shows[i]; });
    plan_releases();
  }

  bool take(size_t value, const Array& array) {
    if (graph_.values[value].place.status == ValueStatus::held) arrived_.emplace(value, array);
    advance();
    return !comparison_.divergence;
  }

  // The subject has failed before showing what comes next.
  void fail_next(std::string_view reason) {
    if (comparison_.divergence) return;
    const NodeId id = interpreter_.done() ? graph_.size() - 1 : interpreter_.next();
    comparison_.divergence = {.node = id,
                              .source = graph_.provenance->main_source(graph_[id].origin),
                              .what = fmt::format("the call fails: {}", reason),
                              .unseen = unseen_in(cone_of(id), std::nullopt)};
  }

  void judge_results(Results actual) {
    advance();
    if (comparison_.divergence) return;
    const Results expected = interpreter_.finish();
    std::map<NodeId, NodeId> written;
    for (const auto& [target, value] : graph_.writes) written[target] = value;
    const auto judge_result = [&](std::string_view kind, const std::string& name, NodeId id, const Array& got,
                                  const Array& right) {
      if (comparison_.divergence) return;
      judge(id, graph_.provenance->main_source(graph_[id].origin),
            fmt::format("the {} '{}'", kind, escaped(name)), got, right);
    };
    const auto last_value = [&](NodeId id) { return written.contains(id) ? written.at(id) : id; };

    for (size_t i = 0; i < graph_.outputs.size(); ++i) {
      const Output& output = graph_.outputs[i];
      judge_result("output", output.name, output.value, actual.outputs.at(i), expected.outputs[i]);
    }
    for (size_t i = 0; i < graph_.inputs.size(); ++i) {
      const NodeId id = graph_.inputs[i];
      judge_result("input", graph_[id].as<Input>()->name, last_value(id), actual.inputs.at(i),
                   expected.inputs[i]);
    }
    for (const NodeId id : graph_.forwards()) {
      const auto* state = graph_[id].as<State>();
      if (state == nullptr) continue;
      // PyTorch has no such state to show.
      if (state->name == ops::generator_state && !actual.state.contains(state->name)) continue;
      const auto among = [&](const StateValues& values) {
        return values.contains(state->name) ? values.at(state->name) : state->initial;
      };
      judge_result("state", state->name, last_value(id), among(actual.state), among(expected.state));
    }
    comparison_.results = std::move(actual);
  }

  Comparison finish() && { return std::move(comparison_); }

 private:
  bool is_checkpoint(NodeId id) const { return !awaited_[id].empty(); }

  // A checkpoint's value is kept for as long as the cone of something still to be judged starts from it.
  void plan_releases() {
    std::vector<NodeId> kept_until(graph_.size());
    for (const Output& output : graph_.outputs) kept_until[output.value] = no_node;
    for (const Write& write : graph_.writes) kept_until[write.value] = no_node;
    for (const NodeId id : graph_.backwards()) {
      kept_until[id] = std::max(kept_until[id], id);
      if (is_checkpoint(id)) releases_.emplace(kept_until[id], id);
      for (const NodeId operand : graph_[id].operands) {
        kept_until[operand] = std::max(kept_until[operand], is_checkpoint(id) ? id : kept_until[id]);
      }
    }
  }

  // Goes as far as the subject has.
  void advance() {
    while (!comparison_.divergence && !interpreter_.done()) {
      const NodeId id = interpreter_.next();
      if (!std::ranges::all_of(awaited_[id], [&](size_t value) { return arrived_.contains(value); })) return;
      Array& own = interpreter_.step();
      if (is_checkpoint(id)) judge_checkpoint(id, own);
      const auto [first, last] = releases_.equal_range(id);
      for (auto release = first; release != last; ++release) kept_.erase(release->second);
    }
  }

  void judge_checkpoint(NodeId id, Array& own) {
    const Array expected = own;
    for (const size_t index : awaited_[id]) {
      const SourceValue& value = graph_.values[index];
      const Array actual = arrived_.extract(index).mapped();
      const std::string what = value.result == 0 ? "its result" : fmt::format("its result {}", value.result);
      const bool adopts = judge(id, value.source, what, actual, expected, value.place);
      if (comparison_.divergence) return;
      if (adopts && !value.place.region) own = actual;
      ++comparison_.values;
    }
    kept_[id] = own;
  }

  // Gives whether `actual` is good to carry on from. If it passes only because other elements dwarf the ones
  // that are off, it is not: the interpreter's own value lets a real error show further on.
  bool judge(NodeId id, std::optional<SourceId> source, const std::string& what, const Array& actual,
             const Array& whole, const ValueLocation& place = {}) {
    const Array expected = read_value(place, whole, interpreter_.bindings());
    if (actual.dtype != expected.dtype || actual.shape != expected.shape) {
      comparison_.divergence = {
          id, source, fmt::format("{} is {} and not {}", what, type_text_of(actual), type_text_of(expected))};
      return false;
    }
    const bool exact = !is_float(expected.dtype);
    const double tolerance = tolerance_.value_or(default_tolerance(exact ? DType::f32 : expected.dtype));
    const double allowed = exact ? 0 : tolerance;
    const Difference difference = measure(actual, expected);
    if (difference.error <= allowed) return difference.strict_error <= allowed;

    const Cone cone = cone_of(id);
    const auto recompute = [&](Noise& noise) {
      return read_value(place, evaluate_noisily(graph_, interpreter_, cone, noise), interpreter_.bindings());
    };
    if (rounding_explains(actual, expected, tolerance, recompute)) return true;
    comparison_.divergence = {id,         source,  fmt::format("{}, {}", what, type_text_of(expected)),
                              difference, allowed, unseen_in(cone, source)};
    return false;
  }

  Cone cone_of(NodeId last) const {
    Cone cone{.last = last};
    // The largest comes first, so no node is met again after its turn.
    for (std::set<NodeId, std::greater<>> pending{last}; !pending.empty();) {
      const NodeId id = pending.extract(pending.begin()).value();
      if (kept_.contains(id)) {
        cone.known.emplace(id, kept_.at(id));
      } else {
        cone.nodes.push_back(id);
        pending.insert(graph_[id].operands.begin(), graph_[id].operands.end());
      }
    }
    std::ranges::reverse(cone.nodes);
    return cone;
  }

  std::vector<SourceId> unseen_in(const Cone& cone, std::optional<SourceId> but) const {
    std::set<SourceId> sources;
    for (const NodeId id : cone.nodes) {
      const std::optional<SourceId> source = graph_.provenance->main_source(graph_[id].origin);
      if (source && source != but) sources.insert(*source);
    }
    return {sources.begin(), sources.end()};
  }

  const Graph& graph_;
  Interpreter interpreter_;
  std::optional<double> tolerance_;
  std::vector<std::vector<size_t>> awaited_;  // For each node, the values that the subject will show.
  std::map<size_t, Array> arrived_;           // Those that it has shown ahead of the interpreter.
  std::map<NodeId, Array> kept_;
  std::multimap<NodeId, NodeId> releases_;  // After which node each checkpoint leaves kept_.
  Comparison comparison_;
};

}  // namespace

Comparison compare(const Graph& reference, const std::vector<Array>& inputs, const Subject& subject,
                   std::optional<double> tolerance) {
  CheckpointComparer comparer(reference, inputs, subject.shows, tolerance);
  try {
    comparer.judge_results(
        subject.run([&](size_t value, const Array& array) { return comparer.take(value, array); }));
  } catch (const Error& error) {
    comparer.fail_next(error.what());
  }
  return std::move(comparer).finish();
}

}  // namespace wootz::inspect
