#pragma once

#include "base/array.hpp"

namespace wootz::ir::reference {

// See ir::Sort.
Array sorted_positions(const Array& keys, const std::vector<int64_t>& shape, bool descending);

}  // namespace wootz::ir::reference
