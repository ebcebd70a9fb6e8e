#pragma once

#include <algorithm>
#include <span>

#include "runtime/program.hpp"

namespace wootz::runtime {

// How many of an entry point's measurements must be made before a row of its sizes is known.
inline uint32_t stage_of(const SizeRow& row, std::span<const uint32_t> earlier_stages) {
  if (row.kind == SizeRow::Kind::measured) return static_cast<uint32_t>(row.a + 1);
  return row.kind == SizeRow::Kind::operation ? std::max(earlier_stages[row.a], earlier_stages[row.b]) : 0;
}

}  // namespace wootz::runtime
