#pragma once

#include "tools/serve/guard.hpp"
#include "tools/serve/http/server.hpp"
#include "tools/serve/models.hpp"

namespace wootz::serve {

struct ServiceOptions {
  ModelSource source;
  Guard guard = {};
  // Each is called on the thread that serves, and must be quick.
  std::function<void(std::string_view model_name)> on_listening;
  std::function<void(std::string_view message)> log_failure;  // It is given none of a request's text.
};

// Loads the model, and serves OpenAI's API and the chat page, as HttpServer::run() does.
void serve(HttpServer& server, const ServiceOptions& options);

}  // namespace wootz::serve
