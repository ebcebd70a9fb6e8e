#pragma once

#include "tools/serve/http/message.hpp"

namespace wootz::serve {

// Who may use the server.
struct Guard {
  std::string api_key = {};  // Empty: none is asked for.
  bool is_loopback = true;
  std::vector<std::string> host_names = {};  // That it goes by, besides "localhost" and its addresses.

  // Without a key, any web page that the user opens could send requests. A browser names that page in Origin,
  // and a page that has pointed its own name at this machine shows in Host. Throws Refusal for either.
  void check_site(const HttpRequest& request) const;
  // Throws Refusal unless the request has the key, or there is none.
  void check_key(const HttpRequest& request) const;
};

}  // namespace wootz::serve
