#include "compiler/ir/text/printer.hpp"

#include <algorithm>
#include <cstring>
#include <functional>
#include <map>

#include "base/error.hpp"
#include "base/overloaded.hpp"
#include "compiler/ir/block_packing.hpp"
#include "compiler/ir/input_symbols.hpp"
#include "compiler/ir/loop.hpp"
#include "compiler/ir/size_number.hpp"
#include "compiler/ir/text/literal.hpp"
#include "compiler/ir/text/signature.hpp"
#include "compiler/ir/text/source_printer.hpp"
#include "compiler/ir/text/version.hpp"

namespace wootz::ir {
namespace {

using text::quote;
using Entries = std::span<const Graph>;
using HashOf = std::function<Hash128(const Bytes& bytes)>;

constexpr int64_t most_inline_elements = 16;

// "%1, %2"
std::string list(const std::vector<NodeId>& ids) {
  std::string text;
  for (const NodeId id : ids) text += fmt::format("{}%{}", text.empty() ? "" : ", ", id);
  return text;
}

std::string flag(bool set, std::string_view name) { return set ? fmt::format(" {}", name) : ""; }

std::string literal(DType dtype, const Scalar& value) {
  return text::spell_literal(dtype, text::bits_of(dtype, value));
}

bool fits_inline(const Array& data) {
  if (data.element_count() > most_inline_elements) return false;
  return data.dtype != DType::boolean ||
         std::ranges::all_of(data.elements<uint8_t>(), [](uint8_t byte) { return byte <= 1; });
}

std::string attributes(const Array& data, const HashOf& hash_of) {
  if (!fits_inline(data)) return hash_of ? fmt::format(" hash {}", hash_of(data.bytes)) : "";
  std::string text = " data [";
  const int64_t size = byte_size(data.dtype);
  for (int64_t i = 0; i < data.element_count(); ++i) {
    text::Bits bits = 0;
    std::memcpy(&bits, data.bytes.data() + i * size, size);
    text += (i == 0 ? "" : ", ") + text::spell_literal(data.dtype, bits);
  }
  return text + ']';
}

std::string attributes(const Access& access, const std::vector<IndexedAxis>& indexed = {}) {
  std::string text = fmt::format(" strides {}", to_string(access.strides));
  if (access.offset != 0) text += fmt::format(" offset {}", access.offset);
  for (const IndexedAxis& axis : indexed) {
    text +=
        fmt::format(" index (extent {}, stride {}{})", axis.extent, axis.stride, axis.wraps ? ", wraps" : "");
  }
  return text;
}

std::string attributes(const Window& window) {
  const Window usual;
  std::string text = fmt::format(" window [{}, {}]", window.extent[0], window.extent[1]);
  for (const auto& [name, member] :
       {std::pair{"stride", &Window::stride}, std::pair{"dilation", &Window::dilation},
        std::pair{"padding", &Window::padding}}) {
    const std::array<int64_t, 2>& pair = window.*member;
    if (pair != usual.*member) text += fmt::format(" {} [{}, {}]", name, pair[0], pair[1]);
  }
  return text;
}

std::string attributes(const BlockFormat& format) {
  return fmt::format(" codes {} bits {}", code_names[static_cast<size_t>(format.code)], format.bits) +
         flag(format.zero != 0, fmt::format("zero {}", format.zero)) +
         flag(format.group != 32, fmt::format("group {}", format.group)) + flag(format.is_nested, "nested") +
         flag(format.has_minimum, "minimum");
}

// Each attribute follows a space. One that has its default value is left out.
std::string attributes(const Node& node, const HashOf& hash_of) {
  const DType dtype = node.type.dtype;
  return std::visit(
      Overloaded{
          [](const Input& op) {
            return ' ' + quote(op.name) + flag(!op.strides.empty(), "strides " + to_string(op.strides)) +
                   flag(op.storage_offset.has_value(),
                        fmt::format("offset {}", op.storage_offset.value_or(0)));
          },
          [&](const Constant& op) { return ' ' + quote(op.name) + attributes(op.data, hash_of); },
          [&](const State& op) { return ' ' + quote(op.name) + attributes(op.initial, hash_of); },
          [](const Undefined&) { return std::string(); },
          [&](const Fill& op) { return ' ' + literal(dtype, op.value); },
          [](const FillSize& op) { return ' ' + to_string(op.value); },
          [](const Iota&) { return std::string(); },
          [](const View& op) { return attributes(op.access); },
          [](const Gather& op) { return attributes(op.access, op.indexed); },
          [](const Update& op) {
            return attributes(op.access, op.indexed) + flag(op.accumulates, "accumulates");
          },
          [](const Concat& op) { return fmt::format(" axis {}", op.axis); },
          [&](const Pad& op) {
            return fmt::format(" before {} after {} value {}", to_string(op.before), to_string(op.after),
                               literal(dtype, op.value));
          },
          [](const Pointwise&) { return std::string(); },
          [](const Reduce& op) { return fmt::format(" {} axes {}", info(op.op).name, op.axes); },
          [](const Scan& op) { return fmt::format(" {}", info(op.op).name); },
          [](const Matmul& op) { return flag(op.packed, "packed"); },
          [](const Conv& op) {
            return attributes(op.window) + flag(op.groups != 1, fmt::format("groups {}", op.groups)) +
                   flag(op.winograd != 0, fmt::format("winograd {}", op.winograd)) +
                   flag(op.packed, "packed");
          },
          [](const Attention& op) {
            return " scale " + literal(DType::f32, {.real = op.scale}) + flag(op.causal, "causal");
          },
          [](const BlockMatmul& op) { return attributes(op.format) + flag(op.by_expert, "by_expert"); },
          [](const BlockRows& op) { return attributes(op.format) + fmt::format(" rows {}", op.rows); },
          [](const CachedAttention& op) {
            return fmt::format(" scale {} window {}", literal(DType::f32, {.real = op.scale}), op.window);
          },
          [](const Sort& op) { return flag(op.descending, "descending"); },
          [](const Reinterpret& op) { return flag(op.offset != 0, fmt::format("offset {}", op.offset)); },
          [](const Measure& op) { return ' ' + to_string(op.symbol); },
          [](const Loop& op) { return fmt::format(" carries {}", op.carried); },
      },
      node.op);
}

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
      return fmt::format("%{} shape {}{}", place.node, to_string(place.region->shape),
                         attributes(place.region->access));
  }
  unreachable();
}

// Without `sources` and `hash_of`, it makes a listing.
class Printer {
 public:
  Printer() = default;
  Printer(const text::SourcePrinter& sources, HashOf hash_of)
      : sources_(&sources), hash_of_(std::move(hash_of)) {}

  Listing print(Entries entries, const std::string& stage) && {
    line("{} {}", text::magic, text::version);
    if (!stage.empty()) line("stage {}", quote(stage));
    for (const Graph& entry : entries) {
      for_each_graph(entry, [&](const Graph& graph) {
        if (&graph == &entry)
          return print_graph("graph " + quote(graph.name), graph, result_.lines.emplace_back());
        std::vector<uint32_t> lines;
        if (bodies_.try_emplace(&graph, bodies_.size()).second)
          print_graph(fmt::format("body {}", bodies_.size() - 1), graph, lines);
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
      const std::string body =
          node.is<Loop>() ? fmt::format(" body {}", bodies_.at(node.as<Loop>()->body.get())) : "";
      line("  %{} = {}{}{} : {}{}{}", id, name_of(node.op), flag(!node.operands.empty(), list(node.operands)),
           body + attributes(node, hash_of_), node.type,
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
  HashOf hash_of_;
  std::map<const Graph*, size_t> bodies_;  // Their numbers.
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

Hash128 hash_of(const Bytes& bytes) { return hash128(bytes.text()); }

}  // namespace

std::string print(const Graph& graph) { return print({&graph, 1}, "", hash_of); }

std::string print(const Module& module) { return print(module.entries, module.stage, hash_of); }

std::string print(const Module& module, WeightStore& weights) {
  return print(module.entries, module.stage, [&](const Bytes& bytes) { return weights.save(bytes); });
}

Listing listing(const Module& module) { return Printer().print(module.entries, module.stage); }

}  // namespace wootz::ir
