#include "base/error.hpp"

#include "base/failure.hpp"

namespace wootz {

void throw_error(fmt::string_view format, fmt::format_args arguments) {
  throw Error(fmt::vformat(format, arguments));
}

void throw_failure(Failure::Kind kind, fmt::string_view format, fmt::format_args arguments) {
  throw Failure(kind, fmt::vformat(format, arguments));
}

void throw_internal_error(const char* what, const char* file, int line) {
  const std::string_view path = file;
  fail(Failure::Kind::internal,
       "internal error at {}:{}: {}. This is a bug in Wootz; please report it with the model",
       path.substr(path.rfind('/') + 1), line, what);
}

}  // namespace wootz
