#pragma once

#include "tools/serve/http/handler.hpp"
#include "tools/serve/models.hpp"

namespace wootz::serve {

// Has the model loaded again, and responds once new requests get it, or the load has failed.
std::unique_ptr<Responder> start_reload(Models& models, std::string_view body, Handler::Wake wake);

}  // namespace wootz::serve
