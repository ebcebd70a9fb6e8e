#pragma once

#include "base/format.hpp"
#include "wootz/error.hpp"

namespace wootz {

[[noreturn]] void throw_error(fmt::string_view format, fmt::format_args arguments);
[[noreturn]] void throw_internal_error(const char* what, const char* file, int line);

// Reports bad input: name the cause, the values and the remedy.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<const Args&...> format, const Args&... arguments) {
  throw_error(format, fmt::make_format_args(arguments...));
}

template <class... Args>
void require(bool condition, fmt::format_string<const Args&...> format, const Args&... arguments) {
  if (!condition) throw_error(format, fmt::make_format_args(arguments...));
}

// Reports a bug of ours. It throws too: the library never aborts.
inline void invariant(bool condition, const char* what, const char* file = __builtin_FILE(),
                      int line = __builtin_LINE()) {
  if (!condition) throw_internal_error(what, file, line);
}

[[noreturn]] inline void unreachable(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  throw_internal_error("unhandled case", file, line);
}

}  // namespace wootz
