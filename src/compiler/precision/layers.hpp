#pragma once

#include "compiler/passes/precision_request.hpp"
#include "compiler/precision/format.hpp"
#include "compiler/precision/weights.hpp"

namespace wootz::precision {

// A node that can be narrowed, and what has been decided about it so far.
struct Layer {
  enum class Kind : uint8_t { product, depthwise, attention, table };
  struct Choice {
    Precision precision = Precision::none;
    bool fixed_scale = false;
    std::string reason;  // Why it is wider than was asked.
  };

  ir::NodeId node = ir::no_node;
  Kind kind = Kind::product;
  Choice choice;
  // Its weights, if they could be int8. A table's rows are the columns.
  std::optional<Matrices> matrices;
  bool is_tied = false;  // A table and a product have these weights, which the package is to store once.
  // Another product has them. If they took on the scales of each one's input, they would be stored twice.
  bool shares_weights = false;
  // How it reads each operand that is an activation, if not as it stands.
  std::array<std::optional<Format>, 3> formats;
  InputFacts inputs;

  bool is_int8() const { return choice.precision == Precision::int8; }
  void widen_to(Precision precision, std::string reason) { choice = {precision, false, std::move(reason)}; }
};

// In the graph's order, each with the narrowest precision that the request and its shapes allow. Weights must
// be folded.
std::vector<Layer> find_layers(const ir::Graph& graph, const ir::Module& module, const Request& request);

// How many of its first operands a layer multiplies or looks up. Attention's mask is not among them, so a
// finite mask stays finite.
inline size_t count_factors(const Layer& layer) {
  return layer.kind == Layer::Kind::attention ? 3 : layer.kind == Layer::Kind::table ? 1 : 2;
}

// Gives bfloat16 formats to the layers that have none yet, where that saves time.
void choose_bfloat16_formats(const ir::Graph& graph, std::vector<Layer>& layers);

}  // namespace wootz::precision
