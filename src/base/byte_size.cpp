#include "base/byte_size.hpp"

#include <cctype>
#include <charconv>
#include <cmath>

#include "base/error.hpp"

namespace wootz {
namespace {

// In bytes, or zero if it is no unit.
double unit_size(std::string unit) {
  for (char& c : unit) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (unit.empty() || unit == "b") return 1;
  const size_t power = std::string_view("kmgt").find(unit[0]);
  const std::string_view rest = std::string_view(unit).substr(1);
  if (power == std::string_view::npos || !(rest.empty() || rest == "b" || rest == "ib")) return 0;
  return std::pow(rest == "b" ? 1000.0 : 1024.0, static_cast<double>(power + 1));
}

}  // namespace

int64_t parse_byte_size(std::string_view text) {
  double number = -1;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed);
  const double unit = unit_size(std::string(end + (end != text.end() && *end == ' ' ? 1 : 0), text.end()));
  require(error == std::errc() && unit > 0 && number >= 0 && number * unit < 0x1p63,
          "'{}' is not a size; give a number of bytes, or one with a unit as in 512M or 20GiB",
          escaped(text));
  return static_cast<int64_t>(number * unit);
}

}  // namespace wootz
