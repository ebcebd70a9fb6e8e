#include "inspect/check/non_finite.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "inspect/check/difference.hpp"
#include "inspect/check/subject.hpp"

namespace wootz::inspect {

using namespace ir;

namespace {

enum class Kind : uint8_t { finite, nan, infinity, minus_infinity };

std::string_view name_of(Kind kind) {
  return kind == Kind::nan ? "a NaN" : kind == Kind::infinity ? "+inf" : "-inf";
}

Kind kind_at(const Array& array, int64_t position) {
  const double x = number_at(array, position);
  if (std::isfinite(x)) return Kind::finite;
  return std::isnan(x) ? Kind::nan : x > 0 ? Kind::infinity : Kind::minus_infinity;
}

// Those that are not finite, each with its first position.
std::map<Kind, int64_t> kinds_in(const Array& array) {
  std::map<Kind, int64_t> kinds;
  if (!is_float(array.dtype)) return kinds;
  // Nearly every tensor ends here, in a loop that is much quicker.
  const auto is_finite = [](float x) { return std::isfinite(x); };
  if (array.dtype == DType::f32 && std::ranges::all_of(array.elements<float>(), is_finite)) return kinds;
  for (int64_t i = 0, count = array.element_count(); i < count; ++i) {
    if (const Kind kind = kind_at(array, i); kind != Kind::finite) kinds.try_emplace(kind, i);
  }
  return kinds;
}

// "the weight 'fc.bias'", or nothing for a node that is not given to the model.
std::optional<std::string> name_given(const Node& node) {
  if (const auto* input = node.as<Input>()) return fmt::format("the input '{}'", escaped(input->name));
  if (const auto* weight = node.as<Constant>()) return fmt::format("the weight '{}'", escaped(weight->name));
  if (const auto* state = node.as<State>()) return fmt::format("the state '{}'", escaped(state->name));
  return std::nullopt;
}

struct Cause {
  NonFinite start;
  bool unread = false;    // It is still in the input or weight that held it.
  bool intended = false;  // Even in a result.
  std::string mask;       // If it may be a mask, where that is from.

  // The lower, the more to blame.
  auto rank() const { return std::tuple(intended, !mask.empty(), start.node); }
};

void keep_worse(std::optional<Cause>& kept, const Cause& other) {
  if (!kept || other.rank() < kept->rank()) kept = other;
}

class Tracer {
 public:
  Tracer(const Graph& graph, const std::vector<Array>& inputs)
      : graph_(graph), interpreter_(graph, inputs), values_(values_by_node(graph)), causes_(graph.size()) {}

  NonFiniteTrace run() && {
    while (!interpreter_.done()) {
      const NodeId id = interpreter_.next();
      for (const auto& [kind, position] : kinds_in(interpreter_.step())) {
        causes_[id].emplace(kind, explain(id, kind, position));
      }
      watch_operation(id);
    }
    for (const Output& output : graph_.outputs) blame(output.value);
    for (const Write& write : graph_.writes) blame(write.value);

    NonFiniteTrace trace{.results = interpreter_.finish()};
    if (harmful_) trace.harmful = harmful_->start;
    if (harmless_ && !harmful_) trace.harmless = harmless_->start;
    return trace;
  }

 private:
  Cause explain(NodeId id, Kind kind, int64_t position) const {
    const Node& node = graph_[id];
    const bool is_minus = kind == Kind::minus_infinity;
    if (const std::optional<std::string> name = name_given(node)) {
      const std::vector<int64_t> at = coordinates_of(position, interpreter_.value(id).shape);
      return {.start = {id, fmt::format("reads {} from {}, at {}", name_of(kind), *name,
                                        Shape(at.begin(), at.end()))},
              .unread = true,
              .intended = is_minus && node.is<State>(),  // The start of a running maximum.
              .mask = is_minus ? *name : ""};
    }

    std::optional<Cause> same;
    std::optional<Cause> other;
    for (size_t operand = 0; operand < node.operands.size(); ++operand) {
      for (const auto& [its_kind, cause] : causes_[node.operands[operand]]) {
        if (reaches(id, kind, operand, its_kind)) keep_worse(its_kind == kind ? same : other, cause);
      }
    }
    if (same) return read_by(id, *same);
    if (node.is<Fill>() || node.is<Pad>() || node.is<Undefined>()) {
      const bool intended = is_minus || node.is<Undefined>();
      return {.start = {id, fmt::format("has {} as a constant", name_of(kind))},
              .intended = intended,
              .mask = intended ? graph_.provenance->describe(node.origin) : ""};
    }
    if (!other) return {{id, fmt::format("makes {} from finite operands", name_of(kind))}};
    if (other->mask.empty()) return read_by(id, *other);
    return {{id, fmt::format("makes {} from the -inf of {}", name_of(kind), other->mask)}};
  }

  Cause read_by(NodeId id, Cause cause) const {
    if (cause.unread && graph_[id].origin != Origin::none) {
      cause.start.node = id;
      cause.unread = false;
    }
    return cause;
  }

  // Whether elements of one kind in an operand can be behind those of another in the result.
  bool reaches(NodeId id, Kind kind, size_t operand, Kind its_kind) const {
    const Node& node = graph_[id];
    if (!node.is<Pointwise>()) return true;
    const Array& result = interpreter_.value(id);
    const Array& from = interpreter_.value(node.operands[operand]);
    const Array& condition = interpreter_.value(node.operands[0]);
    for (int64_t i = 0, count = result.element_count(); i < count; ++i) {
      if (node.is(ScalarOp::select) && condition.elements<bool>()[i] != (operand == 1)) continue;
      if (kind_at(result, i) == kind && kind_at(from, i) == its_kind) return true;
    }
    return false;
  }

  // Notices what a source operation gives, and a NaN that it turns into an integer, where it no longer shows.
  void watch_operation(NodeId id) {
    const Node& node = graph_[id];
    if (node.origin != operation_) nan_read_.reset();
    operation_ = node.origin;
    for (const NodeId operand : node.operands) {
      const auto nan = causes_[operand].find(Kind::nan);
      if (nan != causes_[operand].end() && !nan->second.intended)
        keep_worse(nan_read_, read_by(id, nan->second));
    }
    if (values_[id].empty()) return;
    if (nan_read_ && is_integer(node.type.dtype)) keep_worse(harmful_, *nan_read_);
    for (const auto& [kind, cause] : causes_[id]) {
      if (!cause.intended && cause.mask.empty()) keep_worse(harmless_, cause);
    }
  }

  void blame(NodeId result) {
    for (const auto& [kind, cause] : causes_[result]) {
      if (!cause.intended) keep_worse(harmful_, cause);
    }
  }

  const Graph& graph_;
  Interpreter interpreter_;
  std::vector<std::vector<size_t>> values_;
  std::vector<std::map<Kind, Cause>> causes_;
  Origin operation_ = Origin::none;
  std::optional<Cause> nan_read_;  // By that operation's nodes so far.
  std::optional<Cause> harmful_;
  std::optional<Cause> harmless_;
};

}  // namespace

NonFiniteTrace trace_non_finite(const Graph& graph, const std::vector<Array>& inputs) {
  return Tracer(graph, inputs).run();
}

}  // namespace wootz::inspect
