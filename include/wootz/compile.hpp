#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "wootz/error.hpp"
#include "wootz/keep_intermediate.hpp"
#include "wootz/precision_report.hpp"
#include "wootz/quantization.hpp"
#include "wootz/tensor.hpp"

namespace wootz {

struct CompileOptions {
  // As for `wootz compile --target`: "native", "aarch64", "cuda", "cuda:sm_90". Unless a CPU is
  // among them, the package also gets every CPU of this family.
  std::vector<std::string> targets = {};
  KeepIntermediate keep_intermediate = KeepIntermediate::none;
  std::string dump_dir = {};  // Each dump is a new folder in it. Empty: "wootz-dumps".
  bool winograd = true;       // Lets the CPU use a faster 3x3 convolution, which rounds a little more.

  Precision precision = Precision::none;
  // Modules that are not narrowed, each with its children. In a name, * stands for any text.
  std::vector<std::string> keep_wide = {};
  // For int8: typical calls, each with its inputs in the order that `wootz inspect` shows.
  std::vector<std::vector<Tensor>> calibration = {};
  // The call in which the error of a precision is measured. Without it, some of the calibration's. An
  // ONNX model also takes from it whatever it cannot leave open.
  std::vector<Tensor> example_inputs = {};

  // One for the package to hold: a path or a hub name, as Tokenizer takes. Empty for none.
  std::string tokenizer = {};
  Quantization quantize = Quantization::none;  // For a language model.
  // For an ONNX model: the least and the greatest size of some of its inputs' dimensions, by name.
  std::map<std::string, std::pair<int64_t, int64_t>> dimensions = {};
};

// Compiles a .pt2, ONNX or GGUF file, a Hugging Face folder or IR text into a package, as `wootz compile`
// does. Any thread may call it at any time. After an Error, whatever was at `package_path` is untouched.
WOOTZ_API PrecisionReport compile(const std::string& model_path, const std::string& package_path,
                                  const CompileOptions& options = {});

}  // namespace wootz
