#include "ir/text/printer.hpp"

#include <bit>
#include <cmath>

#include "base/error.hpp"
#include "base/overloaded.hpp"
#include "ir/input_symbols.hpp"

namespace wootz::ir {
namespace {

std::string quote(std::string_view text) {
  std::string result = "\"";
  for (const char c : escaped(text)) result += c == '"' ? "\\\"" : std::string(1, c);
  return result + '"';
}

// "%1, %2"
std::string list(const std::vector<NodeId>& ids) {
  std::string text;
  for (const NodeId id : ids) text += fmt::format("{}%{}", text.empty() ? "" : ", ", id);
  return text;
}

std::string flag(bool set, std::string_view name) { return set ? fmt::format(" {}", name) : ""; }

// The fewest digits that give back the same bits when read as the dtype, or as float32 for the narrower ones.
std::string literal(DType dtype, Scalar value) {
  if (dtype == DType::boolean) return value.integer != 0 ? "true" : "false";
  if (is_integer(dtype)) return fmt::format("{}", value.integer);
  const uint64_t payload = std::bit_cast<uint64_t>(value.real) & ((uint64_t{1} << 51) - 1);
  if (std::isnan(value.real) && payload != 0) return fmt::format("{}({:#x})", value.real, payload);
  return dtype == DType::f64 ? fmt::format("{}", value.real)
                             : fmt::format("{}", static_cast<float>(value.real));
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

// Each attribute follows a space. One that has its default value is left out.
std::string attributes(const Node& node) {
  const DType dtype = node.type.dtype;
  return std::visit(
      Overloaded{
          [](const Input& op) { return ' ' + quote(op.name); },
          [](const Constant& op) { return ' ' + quote(op.name); },
          [](const State& op) { return ' ' + quote(op.name); },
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
                   flag(op.packed, "packed");
          },
          [](const Attention& op) { return fmt::format(" scale {}", op.scale) + flag(op.causal, "causal"); },
      },
      node.op);
}

std::string device_mark(Device device) {
  switch (device) {
    case Device::cpu: return "";
  }
  unreachable();
}

std::string comment(const Graph& graph, Origin origin) {
  return origin == Origin::none ? "" : "  # " + graph.provenance->describe(origin);
}

std::string line(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  return fmt::format("  %{} = {}{}{} : {}{}{}{}\n", id, name_of(node.op),
                     flag(!node.operands.empty(), list(node.operands)), attributes(node), node.type,
                     flag(node.kernel != no_node, fmt::format("kernel %{}", node.kernel)),
                     device_mark(node.device), comment(graph, node.origin));
}

std::string bound(int64_t value) {
  if (value == INT64_MIN) return "-inf";
  return value == INT64_MAX ? "inf" : fmt::format("{}", value);
}

}  // namespace

std::string print(const Graph& graph) {
  std::string text = fmt::format("graph {} ({}) {{\n", quote(graph.name), list(graph.inputs));
  if (!graph.call_structure.empty()) text += fmt::format("  structure {}\n", quote(graph.call_structure));
  for (const InputSymbol& symbol : input_symbols(graph)) {
    text += fmt::format("  symbol {} in [{}, {}]\n", symbol.form.symbol, bound(symbol.range.min),
                        bound(symbol.range.max));
  }
  for (const Guard& guard : graph.guards) {
    text +=
        fmt::format("  guard {} {}{}\n", guard.condition, quote(guard.text), comment(graph, guard.origin));
  }
  for (const NodeId id : graph.forwards()) text += line(graph, id);
  for (const Write& write : graph.writes)
    text += fmt::format("  write %{} = %{}\n", write.target, write.value);
  for (const Output& output : graph.outputs) {
    text += fmt::format("  output {} = %{}\n", quote(output.name), output.value);
  }
  text += "}\n";
  return text;
}

std::string print(const Module& module, WeightStore& /*weights*/) { return print(module); }

std::string print(const Module& module) {
  std::string text;
  for (const Graph& graph : module.entries) text += (text.empty() ? "" : "\n") + print(graph);
  return text;
}

}  // namespace wootz::ir
