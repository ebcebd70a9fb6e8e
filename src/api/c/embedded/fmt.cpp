// What the runtime would otherwise take from libfmt: vformat, through which it formats everything.

#include <fmt/format.h>

namespace {

[[gnu::used]] std::string (*const root)(fmt::string_view, fmt::format_args) = fmt::vformat;

}  // namespace
