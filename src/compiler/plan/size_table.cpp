#include "compiler/plan/size_table.hpp"

#include "base/error.hpp"
#include "compiler/ir/input_symbols.hpp"
#include "runtime/stages.hpp"

namespace wootz::plan {

using runtime::SizeId;
using runtime::SizeRow;

SizeTable::SizeTable(const ir::Graph& graph) {
  for (const ir::InputSymbol& symbol : ir::input_symbols(graph)) {
    SizeId row = append({.kind = SizeRow::Kind::input_extent,
                         .a = static_cast<int64_t>(symbol.input),
                         .b = static_cast<int64_t>(symbol.axis)});
    if (symbol.form.offset != 0) row = combine(SizeOp::add, row, (*this)[-ir::Size(symbol.form.offset)]);
    if (symbol.form.scale != 1) row = combine(SizeOp::floor_divide, row, (*this)[symbol.form.scale]);
    symbols_[symbol.form.symbol] = row;
  }
  zeros_.push_back((*this)[0]);
  for (const ir::NodeId id : graph.forwards()) {
    const auto* measure = graph[id].as<ir::Measure>();
    if (measure == nullptr) continue;
    const SizeId row = append({.kind = SizeRow::Kind::measured, .a = std::ssize(zeros_) - 1});
    symbols_[symbol_of(*measure).symbol] = row;
    zeros_.push_back(combine(SizeOp::multiply, row, zeros_[0]));
  }
}

SizeId SizeTable::operator[](const ir::Size& size) {
  if (const auto found = known_.find(size); found != known_.end()) return found->second;
  if (size.is_static()) return known_[size] = append({.a = size.value()});

  std::optional<SizeId> sum;
  if (size.constant_term() != 0) sum = (*this)[size.constant_term()];
  for (const ir::Term& term : size.terms()) {
    std::optional<SizeId> product;
    if (term.coefficient != 1) product = (*this)[term.coefficient];
    for (const auto& factor : term.factors) {
      const SizeId row = row_of(*factor);
      product = product ? combine(SizeOp::multiply, *product, row) : row;
    }
    sum = sum ? combine(SizeOp::add, *sum, *product) : *product;
  }
  return known_[size] = *sum;
}

SizeId SizeTable::combine(SizeOp op, SizeId a, SizeId b) {
  if (rows_[a].kind == SizeRow::Kind::constant && rows_[b].kind == SizeRow::Kind::constant) {
    return (*this)[apply(op, rows_[a].a, rows_[b].a)];
  }
  return append({SizeRow::Kind::operation, op, a, b});
}

SizeId SizeTable::append(const SizeRow& row) {
  stages_.push_back(runtime::stage_of(row, stages_));
  rows_.push_back(row);
  return static_cast<SizeId>(rows_.size() - 1);
}

SizeId SizeTable::row_of(const ir::Factor& factor) {
  if (factor.symbol.empty()) {
    const SizeId a = (*this)[factor.a];
    return combine(factor.op, a, (*this)[factor.b]);
  }
  const auto found = symbols_.find(factor.symbol);
  if (found == symbols_.end()) fail("no input gives the size {}", escaped(factor.symbol));
  return found->second;
}

}  // namespace wootz::plan
