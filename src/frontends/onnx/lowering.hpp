#pragma once

#include <span>

#include "frontends/onnx/call.hpp"

namespace wootz::onnx {

// What a node gives. Trailing results may be left out, and a node that names one is refused.
struct Results {
  // NOLINTBEGIN(google-explicit-constructor)
  Results(ops::Value value) : entries{Tensor(value)} {}
  Results(const Tensor& tensor) : entries{tensor} {}
  Results(std::vector<Entry> entries) : entries(std::move(entries)) {}
  Results(const std::vector<ops::Value>& values) {
    for (const ops::Value value : values) entries.emplace_back(Tensor(value));
  }
  // NOLINTEND(google-explicit-constructor)

  std::vector<Entry> entries;
};

// One row of an operator table. `names` are separated by spaces, and each is as operator_name() gives it. A
// row serves every opset, and asks the call which it has.
struct Lowering {
  constexpr Lowering(std::string_view names, Results (*lower)(OnnxCall&)) : names(names), lower(lower) {}
  // From a lambda that gives anything that makes Results.
  template <class Lambda>
  constexpr Lowering(std::string_view names, Lambda /*lambda*/)
      : names(names), lower([](OnnxCall& call) -> Results { return Lambda()(call); }) {}

  std::string_view names;
  Results (*lower)(OnnxCall&);
};

// Null if there is none.
const Lowering* find_lowering(const NodeProto& node);

// The tables, one for each file in ops/.
std::span<const Lowering> activation_lowerings();
std::span<const Lowering> arithmetic_lowerings();
std::span<const Lowering> attention_lowerings();
std::span<const Lowering> block_quantized_lowerings();
std::span<const Lowering> cast_lowerings();
std::span<const Lowering> control_flow_lowerings();
std::span<const Lowering> convolution_lowerings();
std::span<const Lowering> detection_lowerings();
std::span<const Lowering> factory_lowerings();
std::span<const Lowering> indexing_lowerings();
std::span<const Lowering> logic_lowerings();
std::span<const Lowering> loss_lowerings();
std::span<const Lowering> matmul_lowerings();
std::span<const Lowering> microsoft_attention_lowerings();
std::span<const Lowering> microsoft_lowerings();
std::span<const Lowering> normalization_lowerings();
std::span<const Lowering> pooling_lowerings();
std::span<const Lowering> quantization_lowerings();
std::span<const Lowering> quantized_layer_lowerings();
std::span<const Lowering> random_lowerings();
std::span<const Lowering> recurrent_lowerings();
std::span<const Lowering> reduction_lowerings();
std::span<const Lowering> resize_lowerings();
std::span<const Lowering> selection_lowerings();
std::span<const Lowering> sequence_lowerings();
std::span<const Lowering> shape_lowerings();
std::span<const Lowering> slicing_lowerings();
std::span<const Lowering> spectral_lowerings();

}  // namespace wootz::onnx
