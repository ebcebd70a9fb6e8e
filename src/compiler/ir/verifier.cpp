#include "compiler/ir/verifier.hpp"

#include <map>
#include <set>
#include <unordered_set>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "compiler/ir/attributes.hpp"
#include "compiler/ir/input_symbols.hpp"
#include "compiler/ir/prefetch.hpp"
#include "compiler/ir/type_rule.hpp"

namespace wootz::ir {
namespace {

// Checks that sizes mention only the symbols that a call can work out.
class SymbolChecker {
 public:
  explicit SymbolChecker(const Graph& graph) {
    for (const InputSymbol& symbol : input_symbols(graph)) ranges_[symbol.form.symbol] = symbol.form.range;
  }

  void check(const Size& size) {
    if (size.is_static()) return;
    for (const Term& term : size.terms()) {
      for (const std::shared_ptr<const Factor>& factor : term.factors) {
        if (seen_.insert(factor.get()).second) check(*factor);
      }
    }
  }

  void check(const Node& node) {
    for (const Size& extent : node.type.shape) check(extent);
    if (const auto* measure = node.as<Measure>()) define(symbol_of(*measure));
    for_each_size(node.op, [this](const Size& size) { check(size); });
  }

 private:
  void check(const Factor& factor) {
    check(factor.a);
    check(factor.b);
    if (factor.symbol.empty()) return;
    const auto found = ranges_.find(factor.symbol);
    require(found != ranges_.end(), "no input gives the symbol {}, nor does an earlier measure",
            escaped(factor.symbol));
    require(found->second.min == factor.range.min && found->second.max == factor.range.max,
            "the symbol {} has two ranges", escaped(factor.symbol));
  }

  void define(const LinearForm& symbol) {
    require(ranges_.emplace(symbol.symbol, symbol.range).second, "the symbol {} has a value already",
            escaped(symbol.symbol));
  }

  std::map<std::string, Range> ranges_;
  std::unordered_set<const Factor*> seen_;  // The graph keeps them alive.
};

// The type of each piece of state, by name, over all entry points.
using StateTypes = std::map<std::string, Type>;

std::unordered_set<NodeId> verify_inputs(const Graph& graph) {
  std::unordered_set<NodeId> listed;
  for (const NodeId id : graph.inputs) {
    require(id < graph.size() && graph[id].is<Input>(), "%{} is listed as an input, but is not one", id);
    require(listed.insert(id).second, "%{} is listed as an input twice", id);
  }
  return listed;
}

void verify_references(const Graph& graph, NodeId id) {
  for (const NodeId operand : graph[id].operands) {
    require(operand < id, "its operand %{} does not come before it", operand);
  }
  const NodeId kernel = graph[id].kernel;
  require(kernel == no_node || (kernel >= id && kernel < graph.size() && graph[kernel].kernel == kernel),
          "%{} is not the last node of its kernel", kernel);
}

void verify(const Graph& graph, StateTypes& states, int depth);

void verify_nodes(const Graph& graph, StateTypes& states, int depth) {
  const std::unordered_set<NodeId> inputs = verify_inputs(graph);
  SymbolChecker symbols(graph);
  for (const NodeId id : graph.forwards()) {
    prefetch_ahead(graph, id);
    const Node& node = graph[id];
    try {
      verify_references(graph, id);
      require(!node.is<Input>() || inputs.contains(id), "it is not in the list of inputs");
      symbols.check(node);
      if (const auto* loop = node.as<Loop>(); loop != nullptr && loop->body)
        verify(*loop->body, states, depth + 1);
      verify_node(graph, node);
      if (const auto* state = node.as<State>()) {
        require(depth == 0, "the body of a loop has no state");
        const Type& first = states.try_emplace(state->name, node.type).first->second;
        require(node.type == first, "the state '{}' is {} elsewhere", escaped(state->name), first);
      }
    } catch (const Error& error) {
      fail("{}: {}", describe_node(graph, id), error.what());
    }
  }
  for (const Guard& guard : graph.guards) {
    symbols.check(guard.condition);
    require(guard.condition != 0, "the guard {} can never hold", escaped(guard.text));
  }
}

void verify_results(const Graph& graph) {
  for (const Output& output : graph.outputs) {
    require(output.value < graph.size(), "the output '{}' has no node", escaped(output.name));
  }
  for (const auto& [source, result, place] : graph.values) {
    require(source < graph.provenance->sources().size(), "there is no source operation #{}", source);
    require((place.status == ValueStatus::held) == (place.node < graph.size()),
            "the value of #{} has no node", source);
    require(!place.region || place.region->shape.size() == place.region->access.strides.size(),
            "the value of #{} needs one stride for each axis", source);
  }
  std::unordered_set<NodeId> written;
  for (const auto& [target, value] : graph.writes) {
    require(target < graph.size() && (graph[target].is<State>() || graph[target].is<Input>()),
            "%{} is written, but is neither state nor an input", target);
    require(written.insert(target).second, "%{} is written twice", target);
    require(value < graph.size(), "the value written to %{} has no node", target);
    require_type(graph[value].type, graph[target].type, fmt::format("the value written to %{}", target));
  }
}

void verify(const Graph& graph, StateTypes& states, int depth) {
  require(depth <= limits::loop_nesting, "loops and branches lie more than {} deep", limits::loop_nesting);
  try {
    verify_nodes(graph, states, depth);
    verify_results(graph);
  } catch (const Error& error) {
    fail("invalid graph '{}': {}", escaped(graph.name), error.what());
  }
}

}  // namespace

void verify(const Graph& graph) {
  StateTypes states;
  verify(graph, states, 0);
}

void verify(const Module& module) {
  StateTypes states;
  std::set<std::string> names;
  for (const Graph& graph : module.entries) {
    require(names.insert(graph.name).second, "two entry points are named '{}'", escaped(graph.name));
    verify(graph, states, 0);
  }
}

}  // namespace wootz::ir
