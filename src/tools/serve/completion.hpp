#pragma once

#include <atomic>

#include "language/engine/generator.hpp"
#include "tools/serve/http/handler.hpp"
#include "tools/serve/metrics.hpp"
#include "tools/serve/openai/request.hpp"
#include "tools/serve/workers.hpp"

namespace wootz::serve {

// What the requests for replies share.
struct Backend {
  language::Generator& generator;
  std::string model_name;
  // Is told, on the I/O thread, of a failure that is not the client's fault. It is given none of a request.
  std::function<void(std::string_view message)> log_failure;
  ServerMetrics metrics = {};
  std::atomic<size_t> open_requests = 0;
  // They parse, tokenise and compile grammars. Several, so that a large request does not hold up small ones,
  // and few, since each may take a hundred megabytes.
  Workers workers{4};
};

// Has a worker read the request and give it to the engine, and responds with what the engine writes.
std::unique_ptr<Responder> start_completion(Backend& backend, Endpoint endpoint, std::string body,
                                            Handler::Wake wake);

}  // namespace wootz::serve
