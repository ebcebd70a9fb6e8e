#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "base/dtype.hpp"

namespace wootz::ir {

enum class ScalarOp : uint8_t {
#define WOOTZ_SCALAR_OP(name, ...) name,
#include "compiler/ir/scalar_ops.def"
};

// The dtypes that an operation takes. Only `any` includes the 16-bit floats, which are just for storage.
enum class Domain : uint8_t { any, ordered, numeric, floating, bits };

struct ScalarOpInfo {
  // For a vector of float32: an instruction or two, a slow one or several, or an approximation with dozens.
  enum class Cost : uint8_t { quick, moderate, costly };
  // Whether floats give the true value or a rounded one. A comparison gives a bool.
  enum class Result : uint8_t { exact, rounded, boolean };

  ScalarOp op;
  std::string_view name;  // Also the name of its function in generated code.
  int arity;
  Domain domain;
  Cost cost;
  Result result;

  bool compares() const { return result == Result::boolean; }
};

std::span<const ScalarOpInfo> scalar_ops();
const ScalarOpInfo& info(ScalarOp op);
bool contains(Domain domain, DType dtype);

}  // namespace wootz::ir
