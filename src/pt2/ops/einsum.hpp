#pragma once

#include "ir/builder.hpp"

namespace wootz::pt2 {

// As torch.einsum, by matmuls from left to right.
ir::Value einsum(std::string equation, const std::vector<ir::Value>& operands);

}  // namespace wootz::pt2
