// An export has no nodes for autocast's conversions, but it records the dtypes that they lead to. So the
// dtype of a result says whether a rule applied, whatever the region's device and dtype.

#include "frontends/pt2/autocast.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/split.hpp"
#include "compiler/ops/math.hpp"

namespace wootz::pt2 {
namespace {

// These round their operands to 16 bits, or call an operator that does.
constexpr std::string_view rounding =
    "conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d convolution _convolution linear "
    "matmul linalg_matmul mm bmm mv addmm addmv addr addbmm baddbmm linalg_vecdot linalg_multi_dot einsum "
    "tensordot inner prelu scaled_dot_product_attention _native_multi_head_attention";
// These round some of their intermediate results, in ways that depend on the kernel that PyTorch picks.
constexpr std::string_view mixing =
    "lstm gru rnn_tanh rnn_relu lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell bilinear "
    "affine_grid_generator _transformer_encoder_layer_fwd";

bool is_among(std::string_view names, std::string_view name) {
  return std::ranges::count(split_words(names), name) != 0;
}

// Gives whether it converted any.
bool add_operands(const Argument& argument, const Scope& from, DType dtype, Scope& to) {
  bool converted = false;
  for (const Argument& item : argument.items) converted = add_operands(item, from, dtype, to) || converted;
  if (argument.name.empty()) return converted;
  const Entry& entry = from.entry(argument.name);
  const Tensor* tensor = argument.kind == Argument::Kind::tensor ? std::get_if<Tensor>(&entry) : nullptr;
  converted = tensor != nullptr && tensor->dtype() != dtype &&
              (is_half(tensor->dtype()) || tensor->dtype() == DType::f32);
  to.entries.insert_or_assign(argument.name, converted ? Tensor(ops::convert(tensor->read(), dtype)) : entry);
  return converted;
}

}  // namespace

std::optional<Scope> autocast_operands(const FxNode& node, const Scope& scope) {
  const std::vector<std::string_view> parts = split_words(node.target, '.');
  if (parts.size() != 3 || node.outputs.empty() || node.outputs[0].kind != Argument::Kind::tensor)
    return std::nullopt;
  require(!is_among(mixing, parts[1]), "it is not supported under autocast; move it out of the region");
  // The many operators that autocast runs in float32 need no list: for any other, widening operands on the
  // way to a float32 result changes nothing. Only a view of their bits would differ.
  const DType dtype = scope.meta(node.outputs[0].name).dtype;
  const bool casts = dtype == DType::f32 ? parts[2] != "dtype" || !parts[1].starts_with("view")
                                         : is_half(dtype) && is_among(rounding, parts[1]);
  if (!casts) return std::nullopt;
  Scope operands{scope.graph, scope.symbols, {}};
  bool converted = false;
  for (const NamedArgument& input : node.inputs)
    converted = add_operands(input.value, scope, dtype, operands) || converted;
  return converted ? std::optional(std::move(operands)) : std::nullopt;
}

}  // namespace wootz::pt2
