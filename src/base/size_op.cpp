#include "base/size_op.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace wootz {

int64_t apply(SizeOp op, int64_t a, int64_t b) {
  int64_t result = 0;
  switch (op) {
    case SizeOp::add:
      require(!__builtin_add_overflow(a, b, &result), "the size {} + {} does not fit 64 bits", a, b);
      return result;
    case SizeOp::multiply:
      require(!__builtin_mul_overflow(a, b, &result), "the size {} * {} does not fit 64 bits", a, b);
      return result;
    case SizeOp::floor_divide:
    case SizeOp::remainder: {
      require(b != 0, "the size {} is divided by zero", a);
      if (b == -1) return op == SizeOp::remainder ? 0 : apply(SizeOp::multiply, a, -1);
      const int64_t rounded_up = a % b != 0 && (a < 0) != (b < 0) ? 1 : 0;
      return op == SizeOp::remainder ? a % b + rounded_up * b : a / b - rounded_up;
    }
    case SizeOp::min: return std::min(a, b);
    case SizeOp::max: return std::max(a, b);
    case SizeOp::equal: return a == b ? 1 : 0;
    case SizeOp::less: return a < b ? 1 : 0;
  }
  unreachable();
}

}  // namespace wootz
