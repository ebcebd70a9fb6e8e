#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "wootz/precision.hpp"

namespace wootz {

// A matmul, convolution, attention or embedding table, and what a precision has made of it.
struct LayerPrecision {
  std::string entry;
  std::optional<uint32_t> id;             // Of the model's operation.
  std::string name;                       // "linear_3"
  std::string module;                     // "encoder.layer.0.output.dense"
  Precision precision = Precision::none;  // None if it stays wide.
  bool fixed_scale = false;               // Calibration gave its activations their scale.
  std::string reason;                     // Why it is wider than was asked, or empty.
  // The relative L2 error of its result, given the float32 model's own operands. Only a check measures it.
  std::optional<double> error;
};

// How far an output is from that of the model without a precision, in the worst of the samples.
struct OutputError {
  std::string entry;
  std::string name;
  // The relative L2 error. For integers and booleans, the share of elements that differ. It is infinite if
  // the two differ in their shape, or in a NaN or an infinity.
  double error = 0;
  // The least cosine of any one item of the first axis, or of the whole if those are single numbers.
  std::optional<double> cosine;
};

// What a compile with a precision has done.
struct PrecisionReport {
  Precision precision = Precision::none;
  std::vector<LayerPrecision> layers;
  size_t samples = 0;  // The calls in which the outputs were measured.
  std::vector<OutputError> outputs;
};

}  // namespace wootz
