#include "compiler/ir/text/graph_reader.hpp"

#include <algorithm>
#include <unordered_set>

#include "base/nearest.hpp"
#include "compiler/ir/node_traits.hpp"
#include "compiler/ir/text/signature.hpp"
#include "compiler/ir/type_rule.hpp"

namespace wootz::ir::text {
namespace {

class GraphReader {
 public:
  GraphReader(Scanner& in, ModuleContext& context) : in_(in), context_(context), sizes_(in) {}

  Graph read() && {
    in_.block([&] { in_.at("%") ? read_node() : read_statement(); });
    resolve_kernels();
    sizes_.expect_inputs_give_symbols(graph_);
    if (signature_end_) check_signature();
    graph_.nodes.shrink_to_fit();
    return std::move(graph_);
  }

 private:
  struct Mention {
    Place place = 0;
    std::string_view name;
  };
  using DeclaredPorts = std::multimap<Port, Place, PortOrder>;

  void read_statement() {
    using Reader = void (GraphReader::*)();
    constexpr Reader readers[] = {&GraphReader::read_symbol,    &GraphReader::read_signature,
                                  &GraphReader::read_structure, &GraphReader::read_guard,
                                  &GraphReader::read_write,     &GraphReader::read_output,
                                  &GraphReader::read_values};
    const size_t keyword =
        in_.choice("a node or a statement of a graph",
                   {"symbol", "signature", "structure", "guard", "write", "output", "values"});
    (this->*readers[keyword])();
  }

  Mention mention() { return {in_.here(), in_.name('%', "a node such as %7")}; }

  NodeId find(const Mention& node, std::string_view where) const {
    if (const auto found = ids_.find(node.name); found != ids_.end()) return found->second;
    const std::string_view guess = nearest(node.name, names_);
    in_.fail_at(node.place, fmt::format("there is no node {} {}{}", shown(node.name), where,
                                        guess.empty() ? "" : "; did you mean " + shown(guess) + "?"));
  }

  NodeId earlier_node() { return find(mention(), "before this line"); }

  void read_symbol() { sizes_.declare_symbol(); }
  void read_structure() { graph_.call_structure = in_.quoted("JSON"); }

  void read_guard() {
    const Place place = in_.here();
    Guard guard{.condition = sizes_.size()};
    if (guard.condition == 0) in_.fail_at(place, "this guard can never hold");
    guard.text = in_.at("\"") ? in_.quoted("a message") : to_string(guard.condition);
    if (in_.take("from")) guard.origin = context_.sources.origin();
    graph_.guards.push_back(std::move(guard));
  }

  void read_node() {
    const Mention defined = mention();
    if (ids_.contains(defined.name))
      in_.fail_at(defined.place, fmt::format("there is already a node {}", shown(defined.name)));
    in_.expect("=");
    const Place place = in_.here();
    Node node = read_operation(in_, sizes_, context_.data, [&] { return earlier_node(); });
    while (!in_.at_line_end()) {
      if (in_.choice("'kernel', 'from' or the end of the line", {"kernel", "from"}) == 0) {
        kernels_[graph_.size()] = mention();
      } else {
        node.origin = context_.sources.origin();
      }
    }
    try {
      verify_node(graph_, node);
      if (node.is<State>()) verify_state(node.as<State>()->name, node.type);
    } catch (const Error& error) {
      in_.fail_at(place, fmt::format("invalid {}: {}", name_of(node.op), error.what()));
    }
    if (node.is<Input>()) graph_.inputs.push_back(graph_.size());
    ids_[defined.name] = graph_.size();
    names_.push_back(defined.name);
    graph_.nodes.push_back(std::move(node));
  }

  void verify_state(const std::string& name, const Type& type) {
    require(states_.insert(name).second, "this graph already has a node for {}", shown(name));
    const Type& first = context_.state_types.try_emplace(name, type).first->second;
    require(type == first, "{} is {} in another graph", shown(name), first);
  }

  void read_write() {
    const Place target_place = in_.here();
    const NodeId target = earlier_node();
    if (!graph_[target].is<Input>() && !graph_[target].is<State>())
      in_.fail_at(target_place, "only an input or state can be written");
    if (!written_.insert(target).second) in_.fail_at(target_place, "this node is written twice");
    in_.expect("=");
    const Place place = in_.here();
    const NodeId value = earlier_node();
    in_.blame(place, [&] { require_type(graph_[value].type, graph_[target].type, "the written value"); });
    graph_.writes.push_back({target, value});
  }

  void read_output() {
    std::string name = in_.quoted("the output's name");
    in_.expect("=");
    graph_.outputs.push_back({std::move(name), earlier_node()});
  }

  void read_values() {
    in_.block([&] {
      SourceValue value{.source = context_.sources.source()};
      if (in_.take("result")) value.result = static_cast<uint32_t>(in_.integer(0, UINT32_MAX));
      in_.expect("=");
      value.place = value_location();
      graph_.values.push_back(std::move(value));
    });
  }

  ValueLocation value_location() {
    if (!in_.at("%")) {
      constexpr ValueStatus statuses[] = {ValueStatus::folded, ValueStatus::fused, ValueStatus::unused};
      return {.status = statuses[in_.choice("a node or a status", {"folded", "fused", "unused"})]};
    }
    const auto found = ids_.find(mention().name);
    const Place place = in_.here();
    std::optional<Region> region;
    if (!in_.at_line_end()) region = read_region(in_, sizes_, context_.data);
    // An edit may delete a node and leave the map alone.
    if (found == ids_.end()) return {.status = ValueStatus::fused};
    if (region) {
      const Node view{
          View{region->access}, {found->second}, {graph_[found->second].type.dtype, region->shape}};
      in_.blame(place, [&] { verify_node(graph_, view); });
    }
    return {ValueStatus::held, found->second, std::move(region)};
  }

  // A kernel is named by its last node, so these are the only names that refer ahead.
  void resolve_kernels() {
    for (const auto& [id, kernel] : kernels_) graph_.nodes[id].kernel = find(kernel, "in this graph");
    for (const auto& [id, kernel] : kernels_) {
      const NodeId last = graph_[id].kernel;
      if (!needs_code(graph_[id]))
        in_.fail_at(kernel.place,
                    fmt::format("{} needs no code, so it is in no kernel", name_of(graph_[id].op)));
      if (last < id || graph_[last].kernel != last)
        in_.fail_at(kernel.place, fmt::format("{} is not the last node of a kernel", shown(kernel.name)));
    }
  }

  void read_signature() {
    signature_end_ = in_.block([&] {
      const Place place = in_.here();
      size_t role = in_.choice("a line of a signature", {"input", "output", "writes"});
      if (role == static_cast<size_t>(Role::written_input))
        role += in_.choice("'input' or 'state'", {"input", "state"});
      std::string name = in_.quoted("a name");
      in_.expect(":");
      signature_.emplace(Port{static_cast<Role>(role), std::move(name), sizes_.type()}, place);
    });
  }

  void check_signature() {
    const Signature ports = signature_of(graph_);
    const auto [declared, actual] =
        std::ranges::mismatch(signature_, ports, {}, &DeclaredPorts::value_type::first);
    const bool declares_more = declared != signature_.end();
    if (!declares_more && actual == ports.end()) return;

    Place place = declares_more ? declared->second : *signature_end_;
    std::string difference;
    if (actual == ports.end() || (declares_more && declared->first.role < actual->role)) {
      difference = fmt::format("it no longer has {}", declared->first);
    } else if (!declares_more || actual->role < declared->first.role) {
      place = *signature_end_;
      difference = fmt::format("it also has {}", *actual);
    } else {
      difference = fmt::format("it has {} in place of {}", *actual, declared->first);
    }
    in_.fail_at(place, fmt::format("the graph does not match its signature: {}. Undo the edit, or change the "
                                   "signature too if callers should see it",
                                   difference));
  }

  Scanner& in_;
  ModuleContext& context_;
  SizeReader sizes_;
  Graph graph_;
  std::unordered_map<std::string_view, NodeId> ids_;
  std::vector<std::string_view> names_;
  std::map<NodeId, Mention> kernels_;
  std::unordered_set<std::string> states_;
  std::unordered_set<NodeId> written_;
  DeclaredPorts signature_;
  std::optional<Place> signature_end_;
};

}  // namespace

Graph read_graph(Scanner& in, ModuleContext& context) { return GraphReader(in, context).read(); }

}  // namespace wootz::ir::text
