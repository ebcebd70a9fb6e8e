// `wootz serve`.

#include <algorithm>
#include <csignal>
#include <iostream>

#include "api/open/hub_model.hpp"
#include "api/open/text_model.hpp"
#include "base/failure.hpp"
#include "tools/cli/arguments.hpp"
#include "tools/serve/service.hpp"

namespace wootz::cli {
namespace {

// Empty if none is wanted. An empty one is refused, since it is most likely a shell variable that was not
// set.
std::string chosen_api_key(const ServerArguments& server) {
  const char* from_environment = server.wants_no_key ? nullptr : std::getenv("WOOTZ_API_KEY");
  if (!server.api_key && from_environment == nullptr) return "";
  std::string key = server.api_key ? *server.api_key : from_environment;
  if (key.empty() || !std::ranges::all_of(key, [](char c) { return c > ' ' && c <= '~'; })) {
    throw UsageError(fmt::format("{} must be one or more ASCII characters, with no spaces",
                                 server.api_key ? "--api-key" : "WOOTZ_API_KEY"));
  }
  return key;
}

serve::NamedModel load_for_serving(const Arguments& arguments, const std::stop_token& stop) {
  api::GeneratorOptions options = {arguments.loading, arguments.engine, arguments.draft};
  options.engine.fills_cache = true;  // Clients take turns, and each comes back to its own conversation.
  const ProgressLine progress;
  api::LoadedTextModel opened =
      api::open_text_model(arguments.model, options, [&](std::string_view activity) {
        if (stop.stop_requested()) fail(Failure::Kind::cancelled, "the server is stopping");
        progress(activity);
      });
  report_placement(opened.loaded, progress);
  for (const std::string& notice : opened.notices) progress.note(notice);
  return {std::move(opened.model), api::display_name(arguments.model)};
}

}  // namespace

std::string serve(const Arguments& arguments) {
  const ServerArguments& given = arguments.server;
  serve::Guard guard{.api_key = chosen_api_key(given), .host_names = given.allowed_hosts};
  serve::HttpServer server(given.host, given.port,
                           {.requests = given.max_requests, .connections = 2 * given.max_requests});
  guard.is_loopback = server.is_loopback();
  guard.host_names.push_back(given.host);
  if (!guard.is_loopback && guard.api_key.empty() && !given.wants_no_key) {
    throw UsageError(
        fmt::format("other machines can reach '{}', so give a key with --api-key or WOOTZ_API_KEY, "
                    "or let anyone in with --no-api-key",
                    escaped(given.host)));
  }

  std::signal(SIGPIPE, SIG_IGN);  // A log that no one reads any more must not end the server.
  const auto log = [](std::string_view line) { std::cerr << fmt::format("wootz: {}\n", line); };
  const serve::ServiceOptions options = {
      .source = {[&](const std::stop_token& stop) { return load_for_serving(arguments, stop); }, log},
      .guard = std::move(guard),
      .on_listening =
          [&](std::string_view name) {
            std::cout << fmt::format("serving {} at {}\n", escaped(name), server.url()) << std::flush;
          },
      .log_failure = [&](std::string_view message) { log(fmt::format("a request failed: {}", message)); }};
  serve::serve(server, options);
  std::cout.clear();
  return "";
}

}  // namespace wootz::cli
