// Defines the operations whose entries in wootz/ops.hpp name a function of compiler/ops. The macros that end
// those entries become function bodies here, so nothing may include that header before they are defined.

#include "all_composites.inc"
#include "frontends/trace/ops/elementwise.hpp"
#include "frontends/trace/ops/record.hpp"

namespace wootz::trace {
namespace {

// The dtypes that an elementwise function takes.
enum class Takes : uint8_t { floats, any };

void check_dtype(Takes takes, ops::Value x) {
  require(takes == Takes::any || is_float(x.dtype()), "it is defined only for floats; convert with to()");
}

}  // namespace
}  // namespace wootz::trace

// For f(x, line). It is ops::function(x, constants...), and 16-bit floats are widened for it.
#define WOOTZ_UNARY(takes, function, ...)                     \
  {                                                           \
    constexpr auto lower = [](ops::Value value) {             \
      trace::check_dtype(trace::Takes::takes, value);         \
      return ops::function(value __VA_OPT__(, ) __VA_ARGS__); \
    };                                                        \
    return trace::unary<lower>(__func__, x, line);            \
  }

// For f(a, b), where either may be a number. It is ops::function(a, b), widened likewise.
#define WOOTZ_BINARY(takes, function)                                \
  {                                                                  \
    constexpr auto lower = [](ops::Value first, ops::Value second) { \
      trace::check_dtype(trace::Takes::takes, first);                \
      return ops::function(first, second);                           \
    };                                                               \
    return trace::binary<lower>(__func__, a, b);                     \
  }

// For any other. It is ops::function(arguments...), with the arguments that record() takes.
#define WOOTZ_COMPOSITE(function, ...)                                                 \
  {                                                                                    \
    using namespace trace;                                                             \
    const auto lower = [](const auto&... values) { return ops::function(values...); }; \
    return record(__func__, line, lower, __VA_ARGS__);                                 \
  }

#include "wootz/ops.hpp"
