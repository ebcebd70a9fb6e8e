#pragma once

#include "base/error.hpp"
#include "compiler/ir/graph.hpp"
#include "formats/onnx/model.hpp"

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

// Each named or unknown dimension of an input is a symbol. What the model cannot leave open is taken from the
// examples, and `fixes_sizes` takes all sizes from them. An input that has an initializer is a weight, unless
// the examples have it. The weights may share memory with the model's.
ImportedModel import_model(const ModelProto& model, const std::optional<Examples>& examples,
                           const std::shared_ptr<ir::Provenance>& provenance, bool fixes_sizes = false);

}  // namespace wootz::onnx
