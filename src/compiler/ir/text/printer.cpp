#include "compiler/ir/text/printer.hpp"

#include "base/error.hpp"
#include "compiler/ir/input_symbols.hpp"
#include "compiler/ir/loop.hpp"
#include "compiler/ir/size_number.hpp"
#include "compiler/ir/text/op_printer.hpp"
#include "compiler/ir/text/signature.hpp"
#include "compiler/ir/text/source_printer.hpp"
#include "compiler/ir/text/version.hpp"

namespace wootz::ir {
namespace {

using text::quote;
using Entries = std::span<const Graph>;
using HashOf = decltype(text::References::hash_of);

std::string bound(int64_t value, int64_t unbounded) {
  if (value != unbounded) return fmt::format("{}", value);
  return value < 0 ? "-inf" : "inf";
}

// A comparison or its negation, as a person would write it.
std::string condition(const Size& size) {
  if (size.terms().size() != 1 || size.terms()[0].factors.size() != 1) return to_string(size);
  const Factor& factor = *size.terms()[0].factors[0];
  if (is_float(factor.a) || is_float(factor.b)) return to_string(size);
  const bool plain = size.constant_term() == 0 && size.terms()[0].coefficient == 1;
  const bool negated = size.constant_term() == 1 && size.terms()[0].coefficient == -1;
  if (factor.op == SizeOp::less && plain) return fmt::format("{} < {}", factor.a, factor.b);
  if (factor.op == SizeOp::less && negated) return fmt::format("{} <= {}", factor.b, factor.a);
  if (factor.op == SizeOp::equal && (plain || negated))
    return fmt::format("{} {} {}", factor.a, plain ? "==" : "!=", factor.b);
  return to_string(size);
}

// "linear_3 in encoder.dense at model.py:12"
std::string summary(const Provenance& provenance, SourceId id) {
  const SourceOp& source = provenance.sources()[id];
  const std::string location = provenance.location(source);
  return escaped(source.name + (source.module.empty() ? "" : " in " + source.module) +
                 (location.empty() ? "" : " at " + location.substr(location.rfind('/') + 1)));
}

std::string value_location(const ValueLocation& place) {
  switch (place.status) {
    case ValueStatus::folded: return "folded";
    case ValueStatus::fused: return "fused";
    case ValueStatus::unused: return "unused";
    case ValueStatus::held:
      if (!place.region) return fmt::format("%{}", place.node);
      return fmt::format("%{} {}", place.node, text::spell_region(*place.region));
  }
  unreachable();
}

// Without `sources` and `hash_of`, it makes a listing.
class Printer {
 public:
  Printer() = default;
  Printer(const text::SourcePrinter& sources, HashOf hash_of)
      : sources_(&sources), references_{std::move(hash_of)} {}

  Listing print(Entries entries, const std::string& stage) && {
    line("{} {}", text::magic, text::version);
    if (!stage.empty()) line("stage {}", quote(stage));
    for (const Graph& entry : entries) {
      for_each_graph(entry, [&](const Graph& graph) {
        if (&graph == &entry)
          return print_graph("graph " + quote(graph.name), graph, result_.lines.emplace_back());
        std::vector<uint32_t> lines;
        const auto [body, is_new] = references_.bodies.try_emplace(&graph, references_.bodies.size());
        if (is_new) print_graph(fmt::format("body {}", body->second), graph, lines);
      });
    }
    if (sources_ != nullptr) result_.text += sources_->table();
    return std::move(result_);
  }

 private:
  template <class... Args>
  void line(fmt::format_string<const Args&...> format, const Args&... arguments) {
    result_.text += fmt::vformat(format, fmt::make_format_args(arguments...));
    result_.text += '\n';
    ++line_count_;
  }

  std::string origin(const Graph& graph, Origin origin) const {
    const std::optional<SourceId> main = graph.provenance->main_source(origin);
    if (!main) return "";
    return fmt::format(" from {}  ; {}",
                       sources_ != nullptr ? sources_->spell(origin) : fmt::format("#{}", *main),
                       summary(*graph.provenance, *main));
  }

  void print_graph(const std::string& heading, const Graph& graph, std::vector<uint32_t>& lines) {
    line("");
    line("{} {{", heading);
    print_interface(graph);
    line("");
    print_nodes(graph, lines);
    if (sources_ != nullptr && !graph.values.empty()) print_values(graph);
    line("}}");
  }

  void print_symbol(const LinearForm& form) {
    line("  symbol {} in [{}, {}]", escaped(form.symbol), bound(form.range.min, INT64_MIN),
         bound(form.range.max, INT64_MAX));
  }

  void print_interface(const Graph& graph) {
    for (const InputSymbol& symbol : input_symbols(graph)) print_symbol(symbol.form);
    for (const NodeId id : graph.forwards()) {
      if (const auto* measure = graph[id].as<Measure>()) print_symbol(symbol_of(*measure));
    }
    line("  signature {{");
    for (const text::Port& port : text::signature_of(graph)) line("    {}", port);
    line("  }}");
    if (!graph.call_structure.empty()) line("  structure {}", quote(graph.call_structure));
    for (const Guard& guard : graph.guards)
      line("  guard {} {}{}", condition(guard.condition), quote(guard.text), origin(graph, guard.origin));
  }

  void print_nodes(const Graph& graph, std::vector<uint32_t>& lines) {
    for (const NodeId id : graph.forwards()) {
      const Node& node = graph[id];
      line("  %{} = {}{}{}", id, text::spell_operation(node, references_),
           node.kernel == no_node ? "" : fmt::format(" kernel %{}", node.kernel), origin(graph, node.origin));
      lines.push_back(line_count_);
    }
    for (const Write& write : graph.writes) line("  write %{} = %{}", write.target, write.value);
    for (const Output& output : graph.outputs) line("  output {} = %{}", quote(output.name), output.value);
  }

  void print_values(const Graph& graph) {
    line("");
    line("  values {{");
    for (const auto& [source, result, place] : graph.values)
      line("    #{}{} = {}", source, result == 0 ? "" : fmt::format(" result {}", result),
           value_location(place));
    line("  }}");
  }

  const text::SourcePrinter* sources_ = nullptr;
  text::References references_;
  Listing result_;
  uint32_t line_count_ = 0;
};

std::string print(Entries entries, const std::string& stage, HashOf hash_of) {
  const Provenance none;
  const Provenance* provenance = &none;
  std::vector<Origin> uses;
  for (const Graph& graph : entries) {
    if (graph.provenance->sources().empty()) continue;
    invariant(provenance == &none || provenance == graph.provenance.get(),
              "the entry points of a printed module share their provenance");
    provenance = graph.provenance.get();
    for_each_graph(graph, [&](const Graph& each) {
      for (const NodeId id : each.forwards()) uses.push_back(each[id].origin);
      for (const Guard& guard : each.guards) uses.push_back(guard.origin);
    });
  }
  const text::SourcePrinter sources(*provenance, uses);
  return Printer(sources, std::move(hash_of)).print(entries, stage).text;
}

Hash128 content_hash(const Bytes& bytes) { return hash128(bytes.text()); }

}  // namespace

std::string print(const Graph& graph) { return print({&graph, 1}, "", content_hash); }

std::string print(const Module& module) { return print(module.entries, module.stage, content_hash); }

std::string print(const Module& module, WeightStore& weights) {
  return print(module.entries, module.stage, [&](const Bytes& bytes) { return weights.save(bytes); });
}

Listing listing(const Module& module) { return Printer().print(module.entries, module.stage); }

}  // namespace wootz::ir
