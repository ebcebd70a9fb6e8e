#pragma once

#include "compiler/ir/op.hpp"

// The primitives that sum products. They accumulate in double, and `shape` is that of the result.

namespace wootz::ir::reference {

Array matmul(const Matmul& op, const std::vector<int64_t>& shape, const Array& a, const Array& b);
Array conv(const Conv& op, const std::vector<int64_t>& shape, const Array& image, const Array& weights);
Array integer_conv(const Conv& op, const std::vector<int64_t>& shape, const Array& image,
                   const Array& weights);
Array quantized_product(const QuantizedProduct& op, const std::vector<int64_t>& shape, const Array& image,
                        const Array& panels);
Array attention(const Attention& op, const std::vector<int64_t>& shape, const std::vector<Array>& operands);
Array cached_attention(const CachedAttention& op, const std::vector<Array>& operands,
                       const std::vector<int64_t>& shape);

}  // namespace wootz::ir::reference
