#pragma once

#include "frontends/onnx/import.hpp"
#include "inspect/precision/samples.hpp"
#include "inspect/sample_inputs.hpp"

// Importing an ONNX model with what the user says of its inputs.

namespace wootz::api {

// What is known of one call. Each list is empty, or covers every input.
struct GivenInputs {
  std::vector<std::optional<Array>> values;
  std::vector<std::optional<inspect::Extents>> shapes = {};
};

struct OnnxOptions {
  onnx::DimensionRanges dimensions = {};
  // It may be null. It gets a program whose one entry point has only the inputs that the file declares.
  std::function<GivenInputs(const runtime::Program& declared)> read_example = {};
  bool makes_up_inputs = false;  // Those that are needed and not given, as for a benchmark.
  // How the interface takes an example, for errors.
  std::string_view example_remedy = "give example_inputs";
};

// A reader for OnnxOptions, from one that gives at most one whole call.
std::function<GivenInputs(const runtime::Program&)> example_reader(
    std::function<std::vector<inspect::Sample>(const runtime::Program&)> read_samples);

// Throws Error unless each of the dimensions is in one of the models.
void check_dimensions(const onnx::DimensionRanges& dimensions,
                      const std::vector<const onnx::ModelProto*>& models);

// As general a graph as there is that takes this call.
onnx::ImportedModel import_for_call(const onnx::ModelProto& model, const onnx::DimensionRanges& dimensions,
                                    const onnx::Examples& call,
                                    const std::shared_ptr<ir::Provenance>& provenance);

ir::Graph import_onnx(const onnx::ModelProto& model, const OnnxOptions& options,
                      const std::shared_ptr<ir::Provenance>& provenance);

}  // namespace wootz::api
