#include "compiler/ir/scalar_op.hpp"

#include "base/error.hpp"

namespace wootz::ir {
namespace {

using enum ScalarOp;

constexpr ScalarOpInfo table[] = {
    // One row for each operation, in the order of the enumeration.
    {copy, "copy", 1, Domain::any},        {convert, "convert", 1, Domain::any},
    {neg, "neg", 1, Domain::numeric},      {abs, "abs", 1, Domain::numeric},
    {sqrt, "sqrt", 1, Domain::floating},   {exp, "exp", 1, Domain::floating},
    {expm1, "expm1", 1, Domain::floating}, {log, "log", 1, Domain::floating},
    {log1p, "log1p", 1, Domain::floating}, {erf, "erf", 1, Domain::floating},
    {tanh, "tanh", 1, Domain::floating},   {sin, "sin", 1, Domain::floating},
    {cos, "cos", 1, Domain::floating},     {floor, "floor", 1, Domain::floating},
    {ceil, "ceil", 1, Domain::floating},   {round, "round", 1, Domain::floating},
    {trunc, "trunc", 1, Domain::floating}, {bit_not, "bit_not", 1, Domain::bits},
    {add, "add", 2, Domain::numeric},      {sub, "sub", 2, Domain::numeric},
    {mul, "mul", 2, Domain::numeric},      {div, "div", 2, Domain::numeric},
    {fmod, "fmod", 2, Domain::numeric},    {pow, "pow", 2, Domain::floating},
    {min, "min", 2, Domain::ordered},      {max, "max", 2, Domain::ordered},
    {bit_and, "bit_and", 2, Domain::bits}, {bit_or, "bit_or", 2, Domain::bits},
    {bit_xor, "bit_xor", 2, Domain::bits}, {eq, "eq", 2, Domain::ordered, true},
    {ne, "ne", 2, Domain::ordered, true},  {lt, "lt", 2, Domain::ordered, true},
    {le, "le", 2, Domain::ordered, true},  {select, "select", 3, Domain::any},
};

constexpr bool in_enum_order() {
  for (size_t i = 0; i < std::size(table); ++i) {
    if (static_cast<size_t>(table[i].op) != i) return false;
  }
  return true;
}
static_assert(in_enum_order());

}  // namespace

std::span<const ScalarOpInfo> scalar_ops() { return table; }

const ScalarOpInfo& info(ScalarOp op) { return table[static_cast<size_t>(op)]; }

bool contains(Domain domain, DType dtype) {
  switch (domain) {
    case Domain::any: return true;
    case Domain::ordered: return !is_half(dtype);
    case Domain::numeric: return !is_half(dtype) && dtype != DType::boolean;
    case Domain::floating: return is_float(dtype) && !is_half(dtype);
    case Domain::bits: return !is_float(dtype);
  }
  unreachable();
}

}  // namespace wootz::ir
