#pragma once

#include "base/failure.hpp"
#include "wootz/wootz.h"

// The border between exceptions and statuses.

namespace wootz::capi {

// Keeps the message of the exception being handled, and gives its status: `plain` for an Error of no known
// kind.
wootz_status report_exception(wootz_status plain) noexcept;

template <class Action>
wootz_status guarded(wootz_status plain, const Action& action) noexcept {
  try {
    action();
    return WOOTZ_OK;
  } catch (...) {
    return report_exception(plain);
  }
}

// Checks a rule of wootz.h.
template <class... Args>
void require_call(bool condition, fmt::format_string<const Args&...> format, const Args&... arguments) {
  if (!condition) throw_failure(Failure::Kind::bad_call, format, fmt::make_format_args(arguments...));
}

template <class T>
T* not_null(T* pointer, const char* name) {
  require_call(pointer != nullptr, "the argument '{}' must not be NULL", name);
  return pointer;
}

}  // namespace wootz::capi
