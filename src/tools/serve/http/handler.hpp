#pragma once

#include <functional>

#include "tools/serve/http/message.hpp"

namespace wootz::serve {

// The response to one request, as it comes. It is destroyed after its last piece, or once the client has
// gone.
class Responder {
 public:
  virtual ~Responder() = default;
  // Empty if there is no news. It is called only when the client has taken all earlier pieces.
  virtual std::optional<HttpResponse> next() = 0;
};

// What a server does with its requests. One thread serves all connections, so no call may wait.
class Handler {
 public:
  // Has Responder::next() called again. Any thread may call it while the server exists.
  using Wake = std::function<void()>;

  virtual ~Handler() = default;
  // Is given a request before its body is read. Each of these two may throw Refusal.
  virtual void screen(const HttpRequest& head) = 0;
  virtual std::unique_ptr<Responder> respond(HttpRequest request, Wake wake) = 0;
  // Is given the start of every response, refusals too, and may add headers.
  virtual void on_response(HttpResponse& response) = 0;
  // Is told of SIGHUP.
  virtual void on_hangup() = 0;
};

}  // namespace wootz::serve
