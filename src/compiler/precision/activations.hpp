#pragma once

#include "compiler/passes/rewriter.hpp"
#include "compiler/precision/bounds.hpp"
#include "compiler/precision/layers.hpp"

namespace wootz::precision {

// Whether the kernel that computes a value, or what it is a view of, can round it too.
bool rounds_in_passing(const ir::Graph& graph, ir::NodeId id);

// Whether a node is a view whose `axis` is the whole last axis of its source.
bool keeps_channels(const ir::Graph& graph, const ir::Node& view, int axis);

// Builds the narrow forms of activations, while a graph is rewritten.
//
// Fusion puts a node in the kernel of its first reader. So a value is rounded straight after its producer,
// and once for all readers. What only moves it on, such as a view, padding or max pooling, moves the narrow
// form.
class NarrowActivations {
 public:
  NarrowActivations(const ir::Graph& graph, const std::vector<Layer>& layers, const Request& request,
                    passes::Rewriter& rewriter);

  // For each node in turn, with what it has become. Gives what its wide readers are to read.
  ops::Value add(ir::NodeId id, ops::Value wide);
  // A layer's operand, in the format that the layer has for it.
  ops::Value operand(const Layer& layer, size_t index) const;
  bool is_never_negative(ir::NodeId id) const { return bounds_[id].lowest >= 0; }

 private:
  struct Form {
    Format format;
    std::optional<ops::Value> value;
  };
  struct Demand {
    std::vector<Form> forms;
    bool is_read_wide = false;
    bool is_added = false;         // A residual connection reads it, which can make do with a narrow image.
    bool is_image = false;         // A convolution reads it narrow.
    bool is_moved_narrow = false;  // Its forms come from those of its operands.
  };

  void want(ir::NodeId id, const Format& format);
  void pass_demand_on(ir::NodeId id, const Layer* layer, const Request& request);
  std::optional<Format> format_of_operand(const ir::Node& node, const Format& format, size_t index) const;
  ops::Value form_of(ir::NodeId id, const Format& format) const;
  ops::Value moved(const ir::Node& node, const Format& format) const;

  const ir::Graph& graph_;
  passes::Rewriter& rewriter_;
  std::vector<Bounds> bounds_;
  std::vector<uint32_t> uses_;
  std::vector<Demand> demands_;
  std::vector<bool> is_shared_;  // For nodes of the new graph: several others read it.
};

}  // namespace wootz::precision
