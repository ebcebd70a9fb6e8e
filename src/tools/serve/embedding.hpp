#pragma once

#include "tools/serve/backend.hpp"
#include "tools/serve/http/handler.hpp"

namespace wootz::serve {

// Has a worker read the request and give it to the model's packer, and responds with the vectors or scores.
std::unique_ptr<Responder> start_embedding(Backend& backend, bool reranks, std::string body,
                                           Handler::Wake wake);

}  // namespace wootz::serve
