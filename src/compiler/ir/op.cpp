#include "compiler/ir/op.hpp"

#include <bit>

namespace wootz::ir {

bool Scalar::operator==(const Scalar& other) const {
  return integer == other.integer && std::bit_cast<uint64_t>(real) == std::bit_cast<uint64_t>(other.real);
}

bool Constant::operator==(const Constant& other) const {
  return data.bytes.data() == other.data.bytes.data() && data.dtype == other.data.dtype &&
         data.shape == other.data.shape;
}

bool is_contraction(const Op& op) {
  const auto is_any_of = [&]<class... T>(T... /*types*/) { return (std::holds_alternative<T>(op) || ...); };
  return is_any_of(Matmul(), Conv(), Attention(), BlockMatmul(), BlockRows(), CachedAttention(), Sort(),
                   Loop());
}

std::string_view name_of(const Op& op) {
  constexpr std::string_view names[] = {
      "input", "constant",    "state",   "undefined", "fill",         "fill_size",  "iota",
      "view",  "gather",      "update",  "concat",    "pad",          "pointwise",  "reduce",
      "scan",  "matmul",      "conv",    "attention", "block_matmul", "block_rows", "cached_attention",
      "sort",  "reinterpret", "measure", "loop"};
  static_assert(std::size(names) == std::variant_size_v<Op>);
  const auto* pointwise = std::get_if<Pointwise>(&op);
  return pointwise != nullptr ? info(pointwise->op).name : names[op.index()];
}

}  // namespace wootz::ir
