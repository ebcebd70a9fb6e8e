#pragma once

#include <unordered_map>

#include "ir/graph.hpp"
#include "runtime/program.hpp"

namespace wootz::plan {

// Turns sizes into the rows that a call evaluates. Each size gets its rows once.
class SizeTable {
 public:
  explicit SizeTable(const ir::Graph& graph);

  runtime::SizeId operator[](const ir::Size& size);
  // For long chains, such as offsets, whose polynomials would only grow.
  runtime::SizeId combine(SizeOp op, runtime::SizeId a, runtime::SizeId b);

  std::vector<runtime::SizeRow> finish() && { return std::move(rows_); }

 private:
  runtime::SizeId append(const runtime::SizeRow& row);
  runtime::SizeId row_of(const ir::Factor& factor);

  std::vector<runtime::SizeRow> rows_;
  std::unordered_map<ir::Size, runtime::SizeId, ir::SizeHash> known_;
  std::unordered_map<std::string, runtime::SizeId> symbols_;
};

}  // namespace wootz::plan
