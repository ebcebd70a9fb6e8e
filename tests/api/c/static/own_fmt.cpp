// Defines a function that the runtime has too. Each side must get its own.

#include <fmt/core.h>

namespace {
int calls = 0;
}

std::string fmt::vformat(string_view /*format*/, format_args /*arguments*/) {
  ++calls;
  return "not the runtime's";
}

extern "C" int own_fmt_calls() { return fmt::format("{}", 1) == "not the runtime's" ? calls : -1; }
