#include "frontends/onnx/supported.hpp"

#include "base/limits.hpp"
#include "frontends/onnx/lowering.hpp"
#include "frontends/onnx/source.hpp"

namespace wootz::onnx {
namespace {

class SupportCheck {
 public:
  explicit SupportCheck(const ModelProto& model) : functions_(model) {}

  void check(const GraphProto& graph, const Opsets& opsets, int depth) {
    require(depth <= limits::loop_nesting,
            "its functions and subgraphs nest more than {} deep, or a function calls itself",
            limits::loop_nesting);
    for (const NodeProto& node : graph.nodes) {
      require(++nodes_ <= most_nodes, "it has more than {} nodes, once its functions are written out",
              most_nodes);
      for (const AttributeProto& attribute : node.attributes) {
        if (const auto* subgraph = std::get_if<std::shared_ptr<const GraphProto>>(&attribute.value))
          check(**subgraph, opsets, depth + 1);
      }
      if (const FunctionProto* function = functions_.find(node)) {
        check(function->body, function->opsets, depth + 1);
      } else if (const std::string reason = why_not(node, opsets); !reason.empty()) {
        refusals_.add(operator_name(node), node_name(node), reason);
      }
    }
  }

  void report() const { refusals_.report(); }

 private:
  static std::string why_not(const NodeProto& node, const Opsets& opsets) {
    if (find_lowering(node) == nullptr) return "Wootz does not have this operator";
    const auto opset = opsets.find(node.domain);
    // ONNX Runtime's optimiser leaves its own domain out, which has had only one version.
    if (opset == opsets.end() && node.domain == "com.microsoft") return "";
    require(opset != opsets.end(), "the file is damaged: it names no opset for {}",
            escaped(operator_name(node)));
    const int64_t version = opset->second;
    if (!node.domain.empty())
      return version == 1 ? "" : fmt::format("its opset, {}, is not supported", version);
    require(version >= oldest_opset && version <= latest_opset,
            "it has the opset {}, and Wootz reads {} to {}; export it with one of those, or convert it with "
            "onnx.version_converter",
            version, oldest_opset, latest_opset);
    return "";
  }

  Functions functions_;
  Refusals refusals_;
  size_t nodes_ = 0;
};

}  // namespace

void require_supported(const ModelProto& model) {
  SupportCheck check(model);
  check.check(model.graph, model.opsets, 0);
  check.report();
}

}  // namespace wootz::onnx
