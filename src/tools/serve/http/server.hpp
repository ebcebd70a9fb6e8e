#pragma once

#include "tools/serve/http/handler.hpp"
#include "tools/serve/limits.hpp"

namespace wootz::serve {

class HttpServer {
 public:
  // Binds the address, so that a wrong one is found before the wait for a model. Clients are refused until
  // run(). A port of zero takes a free one. Throws Error.
  HttpServer(const std::string& host, uint16_t port, const Capacity& capacity);
  ~HttpServer();

  // Whether only this machine can reach it.
  bool is_loopback() const;
  std::string url() const;
  const Capacity& capacity() const;

  // Calls `on_listening`, and serves on this thread. After SIGTERM or SIGINT it finishes the requests that
  // have begun, and returns. A second signal abandons them. SIGHUP goes to the handler, even if it came
  // earlier. But one that comes because the process's terminal closes acts as the first SIGTERM does.
  void run(Handler& handler, const std::function<void()>& on_listening);

 private:
  class Connection;
  struct Listener;
  std::unique_ptr<Listener> listener_;
};

}  // namespace wootz::serve
