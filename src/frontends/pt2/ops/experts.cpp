#include "base/error.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/lowering.hpp"

// The product at the heart of a mixture of experts.

namespace wootz::pt2 {
namespace {

using ops::Value;

// Each matrix of [experts, depth, columns] multiplies its own stretch of rows, which ends at its offset. The
// stretches' lengths are measured, so an expert that no row chose is not read. Rows after the last give
// zeros.
Value grouped_product(AtenCall& c, Value rows, Value matrices) {
  require(rows.rank() == 2 && matrices.rank() == 3 && matrices.extent(0).is_static() && c.has("offs"),
          "it is supported only for rows, a fixed number of matrices, and offsets");
  const Value ends = ops::assume_shape(ops::convert(c.value("offs"), DType::i64), {matrices.extent(0)},
                                       "the numbers of offsets and of matrices");
  ops::Builder& builder = c.builder();
  Value result = builder.fill({c.dtype(), {rows.extent(0), matrices.extent(2)}}, 0);
  Value start = builder.fill({DType::i64, {}}, 0);
  for (int64_t expert = 0; expert < matrices.extent(0).value(); ++expert) {
    const Value end = ops::pick(ends, 0, expert);
    const ir::Size count = c.symbols().measure(end - start, {0, rows.extent(0).range().max});
    const Value positions = start + builder.iota({count});
    const Value chosen = ops::slices_at(rows, 0, positions);
    const Value product = ops::matmul(ops::widen(chosen), ops::widen(ops::pick(matrices, 0, expert)));
    result = ops::scatter(result, ops::select_by_index(result, 0, {positions}, false),
                          ops::convert(product, c.dtype()), false);
    start = end;
  }
  return result;
}

constexpr Lowering experts_table[] = {
    {"_grouped_mm",
     [](AtenCall& c) {
       c.ignore({"out_dtype"});  // The export records the result's.
       const Value rows = c.value("self");
       return grouped_product(c, rows, c.value("mat2"));
     }},
    // What `transformers` exports in its place for dtypes other than bfloat16.
    {"transformers.grouped_mm_fallback.default",
     [](AtenCall& c) {
       const Value rows = c.value("input");
       return grouped_product(c, rows, c.value("weight"));
     }},
};

}  // namespace

std::span<const Lowering> expert_lowerings() { return experts_table; }

}  // namespace wootz::pt2
