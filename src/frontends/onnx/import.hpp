#pragma once

#include "base/error.hpp"
#include "compiler/ir/graph.hpp"
#include "frontends/onnx/dimensions.hpp"

namespace wootz::onnx {

// Inputs of one call, by name.
using Examples = std::map<std::string, Array, std::less<>>;

// The model's ranks, axes or branches follow from its inputs, so it can be compiled only for a given call.
class NeedsExamples : public Error {
 public:
  using Error::Error;
};

struct ImportedModel {
  ir::Graph graph;
  // The inputs whose elements must be those of the examples. Calls check that.
  std::vector<std::string> fixed_inputs;
};

struct ImportOptions {
  DimensionRanges dimensions = {};
  // What the model cannot leave open is taken from them.
  std::optional<Examples> examples = {};
  bool fixes_sizes = false;  // Takes all sizes from the examples.
};

// Each named or unknown dimension of an input is a symbol. An input that has an initializer is a weight,
// unless the examples have it. The weights may share memory with the model's.
ImportedModel import_model(
    const ModelProto& model, const ImportOptions& options = {},
    const std::shared_ptr<ir::Provenance>& provenance = std::make_shared<ir::Provenance>());

// Those without an initializer.
std::vector<const ValueInfoProto*> required_inputs(const ModelProto& model);
// A graph with nothing but those inputs. One without a rank has a single axis, of any size.
ir::Graph declared_signature(const ModelProto& model, const DimensionRanges& ranges);
// The names by which their dimensions can be given ranges.
std::set<std::string> dimension_names(const ModelProto& model);

}  // namespace wootz::onnx
