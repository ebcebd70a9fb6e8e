// What the runtime would otherwise take from libfmt. Built without inlining, so that each function that
// vformat reaches is defined here, whatever the version of fmt.

#include <fmt/format.h>

namespace {

[[gnu::used]] std::string (*const root)(fmt::string_view, fmt::format_args) = fmt::vformat;

}  // namespace
