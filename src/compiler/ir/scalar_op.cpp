#include "compiler/ir/scalar_op.hpp"

#include "base/error.hpp"

namespace wootz::ir {
namespace {

constexpr ScalarOpInfo scalar_op_table[] = {
#define WOOTZ_SCALAR_OP(name, arity, domain, cost, result, value) \
  {ScalarOp::name, #name, arity, Domain::domain, ScalarOpInfo::Cost::cost, ScalarOpInfo::Result::result},
#include "compiler/ir/scalar_ops.def"
};

}  // namespace

std::span<const ScalarOpInfo> scalar_ops() { return scalar_op_table; }

const ScalarOpInfo& info(ScalarOp op) { return scalar_op_table[static_cast<size_t>(op)]; }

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
