#pragma once

#include <cstdint>

#include "base/error.hpp"

namespace wootz {

// An Error that a program may want to handle by its kind. The C API turns the kind into a status.
class Failure : public Error {
 public:
  enum class Kind : uint8_t {
    bad_call,
    cancelled,
    out_of_memory,
    unreadable_file,
    damaged_package,
    newer_package,
    foreign_package,
    system,
    internal,
    device,
    torn_state,
  };

  Failure(Kind kind, const std::string& message) : Error(message), kind_(kind) {}
  Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

[[noreturn]] void throw_failure(Failure::Kind kind, fmt::string_view format, fmt::format_args arguments);

template <class... Args>
[[noreturn]] void fail(Failure::Kind kind, fmt::format_string<const Args&...> format,
                       const Args&... arguments) {
  throw_failure(kind, format, fmt::make_format_args(arguments...));
}

}  // namespace wootz
