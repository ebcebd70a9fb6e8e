#pragma once

#include "frontends/pt2/tensor.hpp"

namespace wootz::pt2 {

// As torch.einsum, by matmuls from left to right.
ops::Value einsum(const std::string& equation, const std::vector<ops::Value>& operands);
// With one operand and nothing to sum, PyTorch gives a view.
std::optional<Tensor> einsum_view(const std::string& equation, const Tensor& x);

}  // namespace wootz::pt2
