#include "tools/serve/guard.hpp"

#include <arpa/inet.h>

#include <algorithm>

namespace wootz::serve {
namespace {

std::string lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& c : lowered) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lowered;
}

// The port does not count, since a tunnel may change it.
std::string without_port(const std::string& host) {
  const size_t last = host.find_last_not_of("0123456789");
  return last != host.npos && host[last] == ':' ? host.substr(0, last) : host;
}

// No one can point an address elsewhere, as they can a name.
bool is_own_address(const std::string& name, bool only_loopback) {
  if (in_addr address{}; inet_pton(AF_INET, name.c_str(), &address) == 1)
    return !only_loopback || name.starts_with("127.");
  in6_addr address{};
  return name.starts_with('[') && name.ends_with(']') &&
         inet_pton(AF_INET6, name.substr(1, name.size() - 2).c_str(), &address) == 1 &&
         (!only_loopback || IN6_IS_ADDR_LOOPBACK(&address));
}

// Its time depends only on the length of `given`.
bool equals_secret(std::string_view given, std::string_view secret) {
  volatile size_t difference = given.size() ^ secret.size();
  for (size_t i = 0; i < given.size(); ++i)
    difference = difference | static_cast<uint8_t>(given[i] ^ secret[i % secret.size()]);
  return difference == 0;
}

}  // namespace

void Guard::check_site(const HttpRequest& request) const {
  if (!api_key.empty()) return;
  // Only HTTP/1.0 may leave it out, and no browser speaks that.
  const std::string host = lower_case(request.host.value_or("localhost"));
  const std::string name = without_port(host);
  if (name != "localhost" && !is_own_address(name, is_loopback) &&
      std::ranges::count(host_names, name, lower_case) == 0) {
    throw Refusal(403, fmt::format("this server does not go by the name '{}'; start it with --allow-host for "
                                   "that name, or with --api-key",
                                   excerpt(name)));
  }
  if (!request.origin) return;
  if (const std::string origin = lower_case(*request.origin);
      origin != "http://" + host && origin != "https://" + host) {
    throw Refusal(403,
                  fmt::format("a page from '{}' may use this server only if it is started with --api-key",
                              excerpt(origin)));
  }
}

void Guard::check_key(const HttpRequest& request) const {
  if (api_key.empty()) return;
  constexpr std::string_view scheme = "bearer ";
  std::string_view given = request.authorization;
  if (lower_case(given.substr(0, scheme.size())) != scheme)
    throw Refusal(401, "this server needs its API key, as in 'Authorization: Bearer KEY'", "",
                  "invalid_api_key");
  given.remove_prefix(std::min(given.size(), given.find_first_not_of(' ', scheme.size())));
  if (!equals_secret(given, api_key)) throw Refusal(401, "the API key is wrong", "", "invalid_api_key");
}

}  // namespace wootz::serve
