#include "frontends/onnx/lowering.hpp"

#include "base/split.hpp"
#include "frontends/onnx/source.hpp"

namespace wootz::onnx {
namespace {

constexpr std::span<const Lowering> (*tables[])() = {
    activation_lowerings,   arithmetic_lowerings,      attention_lowerings,     block_quantized_lowerings,
    cast_lowerings,         control_flow_lowerings,    convolution_lowerings,   detection_lowerings,
    factory_lowerings,      indexing_lowerings,        logic_lowerings,         loss_lowerings,
    matmul_lowerings,       microsoft_lowerings,       normalization_lowerings, pooling_lowerings,
    quantization_lowerings, quantized_layer_lowerings, random_lowerings,        recurrent_lowerings,
    reduction_lowerings,    resize_lowerings,          selection_lowerings,     sequence_lowerings,
    shape_lowerings,        slicing_lowerings,         spectral_lowerings,      microsoft_attention_lowerings,
};

}  // namespace

const Lowering* find_lowering(const NodeProto& node) {
  static const auto index = [] {
    std::unordered_map<std::string_view, const Lowering*> by_name;
    for (const auto table : tables) {
      for (const Lowering& row : table()) {
        for (const std::string_view name : split_words(row.names))
          invariant(by_name.emplace(name, &row).second, "an operator has one lowering");
      }
    }
    return by_name;
  }();
  const auto found = index.find(operator_name(node));
  return found == index.end() ? nullptr : found->second;
}

}  // namespace wootz::onnx
