#include "frontends/onnx/source.hpp"

#include "compiler/ir/traceback.hpp"

namespace wootz::onnx {
namespace {

// A function's nodes are recorded for each call, so no text of theirs may be long.
constexpr size_t most_name_bytes = 512;
constexpr size_t most_trace_bytes = 16384;

std::string_view metadata_of(const NodeProto& node, const std::string& key) {
  const auto found = node.metadata.find(key);
  return found == node.metadata.end() ? "" : std::string_view(found->second).substr(0, most_trace_bytes);
}

// From "['', 'layers.0', 'layers.0.attention', 'linear_3']", which PyTorch's exporter ends with the
// operation.
std::string_view module_from_scopes(std::string_view scopes) {
  const std::vector<std::string_view> pieces = split(scopes, '\'');
  return pieces.size() < 5 ? "" : pieces[pieces.size() - 4].substr(0, most_name_bytes);
}

// From "/layer3/layer3.0/conv1/Conv". The TorchScript exporter repeats the name of a list before its index.
std::string module_from_name(std::string_view name) {
  // TensorFlow's converter joins the names of the operations that it has fused.
  std::vector<std::string_view> scopes = split_words(name.substr(0, name.find(';')), '/');
  if (!scopes.empty()) scopes.pop_back();
  std::string module;
  std::string repeated;
  for (const std::string_view scope : scopes) {
    if (!module.empty()) module += '.';
    module += scope.substr(scope.starts_with(repeated) ? repeated.size() : 0);
    repeated = std::string(scope) + '.';
  }
  return module;
}

// From lines like "model.py(12): forward", innermost first, which the TorchScript exporter writes if verbose.
ir::Stack stack_from_doc_string(std::string_view doc_string) {
  constexpr std::string_view before_function = "): ";
  ir::Stack stack;
  for (const std::string_view line : split_words(doc_string.substr(0, most_trace_bytes), '\n')) {
    const size_t close = line.rfind(before_function);
    const size_t open = line.rfind('(', close);
    if (close == line.npos || open == line.npos) continue;
    int number = 0;
    const auto [end, error] = std::from_chars(line.data() + open + 1, line.data() + close, number);
    if (error != std::errc() || end != line.data() + close) continue;
    stack.push_back({.file = std::string(line.substr(0, open)),
                     .line = number,
                     .function = std::string(line.substr(close + before_function.size()))});
  }
  std::ranges::reverse(stack);
  return stack;
}

}  // namespace

std::string operator_name(const NodeProto& node) {
  const std::string op_type = node.op_type.substr(0, most_name_bytes);
  return node.domain.empty() ? op_type : node.domain.substr(0, most_name_bytes) + "." + op_type;
}

std::string_view node_name(const NodeProto& node) {
  const std::string& name = node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name;
  return std::string_view(name).substr(0, most_name_bytes);
}

ir::Origin add_source(ir::Provenance& provenance, const NodeProto& node, ir::Origin caller) {
  const std::string_view scopes = metadata_of(node, "pkg.torch.onnx.name_scopes");
  const std::string_view trace = metadata_of(node, "pkg.torch.onnx.stack_trace");
  ir::SourceOp source = {
      .name = std::string(node_name(node)),
      .target = operator_name(node),
      .module = scopes.empty() ? module_from_name(node_name(node)) : std::string(module_from_scopes(scopes)),
      .stack =
          provenance.intern(trace.empty() ? stack_from_doc_string(node.doc_string) : ir::parse_stack(trace))};
  if (const std::optional<ir::SourceId> id = provenance.main_source(caller)) {
    const ir::SourceOp& around = provenance.sources()[*id];
    if (source.module.empty()) source.module = around.module;
    if (source.stack == 0) source.stack = around.stack;
  }
  source.layer = ir::outermost_list_item(source.module);
  return provenance.add(std::move(source));
}

}  // namespace wootz::onnx
