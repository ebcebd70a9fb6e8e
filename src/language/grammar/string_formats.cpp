#include "language/grammar/string_formats.hpp"

#include <map>

#include "base/format.hpp"

namespace wootz::language {
namespace {

using FormatPatterns = std::map<std::string, std::string, std::less<>>;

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

void add_addresses(FormatPatterns& all, bool is_bounded) {
  const auto repeats = [&](int least, int most) {
    return is_bounded ? fmt::format("{{{},{}}}", least, most) : fmt::format("{{{},}}", least);
  };
  const std::string label = "[a-zA-Z0-9]([a-zA-Z0-9-]{0,30}[a-zA-Z0-9])?";
  all["hostname"] = label + R"((\.)" + label + "){0,6}";
  const std::string word = R"([\w+-])" + repeats(1, 24);
  all["email"] = word + R"((\.)" + word + ")" + repeats(0, 2) + "@" + label + R"((\.)" + label + "){1,4}";
  const std::string run = R"([\w.~!$'()*+,;=:@-])" + repeats(0, 72);
  const std::string separator = "[/?&]|(%[0-9a-fA-F]{2})" + std::string(is_bounded ? "{1,8}" : "");
  const std::string path = run + "((" + separator + ")" + run + ")" + repeats(0, 16);
  all["uri"] = "[a-z][a-z0-9+.-]{0,30}:(//" + all["hostname"] + R"((:\d{1,5})?([/?])" + path +
               R"()?|(///|\w))" + path + ")(#" + run + "([/?&]" + run + ")" + repeats(0, 1) + ")?";

  const std::string octet = R"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))", group = "[0-9a-f]{1,4}";
  all["ipv4"] = octet + R"((\.)" + octet + "){3}";
  all["ipv6"] = fmt::format("{0}(:{0}){{7}}|({0}(:{0}){{0,3}})?::({0}(:{0}){{0,2}})?", group);
  all["ipvanyaddress"] = all["ipv4"] + "|" + all["ipv6"];
}

// Those of JSON Schema, and those that Pydantic and OpenAPI add.
FormatPatterns format_patterns(bool is_bounded) {
  FormatPatterns all;
  add_times(all);
  add_addresses(all, is_bounded);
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

const std::string* pattern_of_format(std::string_view format, bool is_bounded) {
  static const FormatPatterns bounded = format_patterns(true), open = format_patterns(false);
  const FormatPatterns& all = is_bounded ? bounded : open;
  const auto found = all.find(format);
  return found != all.end() ? &found->second : nullptr;
}

}  // namespace wootz::language
