#pragma once

#include <unordered_map>

#include "compiler/ir/graph.hpp"
#include "runtime/program.hpp"

namespace wootz::plan {

// Turns sizes into the rows that a call evaluates. Each size gets its rows once.
class SizeTable {
 public:
  explicit SizeTable(const ir::Graph& graph);

  runtime::SizeId operator[](const ir::Size& size);
  // For long chains, such as offsets, whose polynomials would only grow.
  runtime::SizeId combine(SizeOp op, runtime::SizeId a, runtime::SizeId b);

  // How many of the graph's measurements must be made before a row is known.
  uint32_t stage_of(runtime::SizeId row) const { return stages_[row]; }
  // For each stage, a row of that stage whose value is zero.
  const std::vector<runtime::SizeId>& zeros() const { return zeros_; }

  std::vector<runtime::SizeRow> finish() && { return std::move(rows_); }

 private:
  runtime::SizeId append(const runtime::SizeRow& row);
  runtime::SizeId row_of(const ir::Factor& factor);

  std::vector<runtime::SizeRow> rows_;
  std::vector<uint32_t> stages_;
  std::vector<runtime::SizeId> zeros_;
  std::unordered_map<ir::Size, runtime::SizeId, ir::SizeHash> known_;
  std::unordered_map<std::string, runtime::SizeId> symbols_;
};

}  // namespace wootz::plan
