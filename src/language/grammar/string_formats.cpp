#include "language/grammar/string_formats.hpp"

#include <array>
#include <map>

#include "base/format.hpp"
#include "language/grammar/grammar.hpp"

namespace wootz::language {
namespace {

using FormatPatterns = std::map<std::string, std::string, std::less<>>;

constexpr std::string_view host_label = "[a-zA-Z0-9]([a-zA-Z0-9-]{0,30}[a-zA-Z0-9])?";

void add_times(FormatPatterns& all) {
  const std::string leap_year = R"((\d\d(0[48]|[2468][048]|[13579][26])|(0[48]|[2468][048]|[13579][26])00))";
  all["date"] = R"((([1-9]\d{3})-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30))"
                R"(|(0[13578]|1[02])-31)|)" +
                leap_year + "-02-29)";
  all["time"] = R"(([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,9})?(Z|[-+]([01]\d|2[0-3]):[0-5]\d))";
  all["date-time"] = all["date"] + "T" + all["time"];
  const std::string clock = R"(T(\d{1,9}H(\d{1,9}M(\d{1,9}S)?)?|\d{1,9}M(\d{1,9}S)?|\d{1,9}S))";
  all["duration"] = R"(P((\d{1,9}Y(\d{1,9}M(\d{1,9}D)?)?|\d{1,9}M(\d{1,9}D)?|\d{1,9}D)()" + clock + ")?|" +
                    clock + R"(|\d{1,9}W))";
}

// Each of these two has few states if `max_length` leaves it unbounded.
std::string email_pattern(int64_t max_length) {
  if (max_length < 254 || max_length == unbounded)
    return R"([\w+-]+(\.[\w+-]+)*@[a-zA-Z0-9]+(-+[a-zA-Z0-9]+)*(\.[a-zA-Z0-9]+(-+[a-zA-Z0-9]+)*)+)";
  return fmt::format(R"([\w+-]{{1,24}}(\.[\w+-]{{1,24}}){{0,2}}@{0}(\.{0}){{1,4}})", host_label);
}

std::string uri_pattern(int64_t max_length) {
  const bool is_bounded = max_length >= 600 && max_length != unbounded;
  const auto up_to = [&](int64_t most) { return is_bounded ? fmt::format("{{0,{}}}", most) : "*"; };
  // Up to 24 characters precede each further run, and all else has up to 280.
  const int64_t longest_run = max_length < 800 ? 40 : 72;
  const int64_t further_runs = (max_length - 280 - longest_run) / (longest_run + 24);
  const std::string run = R"([\w.~!$'()*+,;=:@-])" + up_to(longest_run), escape = "%[0-9a-fA-F]{2}";
  const std::string path =
      fmt::format("{0}(([/?&]|({1}){2}){0}){3}", run, escape, is_bounded ? "{1,8}" : "", up_to(further_runs));
  return fmt::format(
      R"([a-z][a-z0-9+.-]{0}:(//[a-zA-Z0-9][a-zA-Z0-9.-]{1}(:\d\d{2})?([/?]{3})?|(///|\w){3})(#{4})?)",
      up_to(20), up_to(100), up_to(4), path, R"([\w.~!$&'()*+,;=:@/?-])" + up_to(128));
}

void add_addresses(FormatPatterns& all, int64_t max_length) {
  all["hostname"] = fmt::format(R"({0}(\.{0}){{0,6}})", host_label);
  all["email"] = email_pattern(max_length);
  all["uri"] = uri_pattern(max_length);
  const std::string octet = R"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))", group = "[0-9a-f]{1,4}";
  all["ipv4"] = octet + R"((\.)" + octet + "){3}";
  all["ipv6"] = fmt::format("{0}(:{0}){{7}}|({0}(:{0}){{0,3}})?::({0}(:{0}){{0,2}})?", group);
  all["ipvanyaddress"] = all["ipv4"] + "|" + all["ipv6"];
}

// Those of JSON Schema, and those that Pydantic and OpenAPI add.
FormatPatterns format_patterns(int64_t max_length) {
  FormatPatterns all;
  add_times(all);
  add_addresses(all, max_length);
  all["uuid"] = "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}";
  for (const char version : std::string_view("1345678"))
    all[std::string("uuid") + version] =
        std::string("[0-9a-f]{8}-[0-9a-f]{4}-") + version + "[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}";
  all["byte"] = all["base64"] = "([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?";
  for (auto& [name, pattern] : all) pattern = fmt::format("^({})$", pattern);
  for (const char* name : {"binary", "password", "path", "file-path", "directory-path"}) all[name] = "";
  return all;
}

}  // namespace

const std::string* pattern_of_format(std::string_view format, int64_t max_length) {
  static const std::map<int64_t, FormatPatterns> by_length = [] {
    std::map<int64_t, FormatPatterns> tables;
    for (const int64_t length : std::array<int64_t, 6>{0, 254, 600, 800, 2048, unbounded})
      tables[length] = format_patterns(length);
    return tables;
  }();
  const FormatPatterns& all = std::prev(by_length.upper_bound(max_length))->second;
  const auto found = all.find(format);
  return found != all.end() ? &found->second : nullptr;
}

}  // namespace wootz::language
