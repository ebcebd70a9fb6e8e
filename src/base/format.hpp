#pragma once

#include <fmt/core.h>

#include <concepts>
#include <string>
#include <string_view>

namespace wootz {

namespace printable_lookup {

// Ties with fmt's own catch-all to_string, which would otherwise make fmt's types Printable too.
template <class T>
void to_string(const T&) = delete;

// Anything of ours with a `to_string` beside it can be an argument of fmt::format.
template <class T>
concept Printable = requires(const T& value) {
  { to_string(value) } -> std::convertible_to<std::string_view>;
};

}  // namespace printable_lookup
using printable_lookup::Printable;

// Text from a model, made safe for a terminal or a one-line comment: control characters, backslashes and
// invalid UTF-8 become \xNN.
std::string escaped(std::string_view text);

}  // namespace wootz

template <wootz::Printable T>
struct fmt::formatter<T> {
  constexpr auto parse(format_parse_context& context) { return context.begin(); }
  auto format(const T& value, format_context& context) const {
    // Not format_to, which fmt 9 declares in core.h but does not link without format.h.
    auto out = context.out();
    for (const char c : to_string(value)) *out++ = c;
    return out;
  }
};
