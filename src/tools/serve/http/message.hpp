#pragma once

#include <memory>
#include <optional>
#include <string>

#include "tools/serve/refusal.hpp"

// HTTP/1.1 as bytes, without sockets.

namespace wootz::serve {

struct HttpRequest {
  std::string method;
  std::string path;  // Without the query.
  std::optional<std::string> host, origin;
  std::string authorization;
  bool is_http_1_0 = false;
  bool keeps_alive = false;
  bool expects_continue = false;
  std::string body;
};

// A whole response, or a piece of one that is streamed. Only the first piece's head counts.
struct HttpResponse {
  int status = 200;
  std::string_view content_type = "application/json";
  std::string headers = {};  // Whole lines.
  std::string body = {};
  bool is_last = true;
};

HttpResponse error_response(const Refusal& refusal);

// Reads one request, in whatever pieces it arrives.
class RequestParser {
 public:
  enum class Progress : uint8_t { needs_more, head, complete };

  RequestParser();
  ~RequestParser();

  // Takes what it can use from the front of `input`. It returns `head` once, as soon as all but the body is
  // known, and must then be called again. Throws Refusal.
  Progress feed(std::string& input);
  bool has_begun() const;
  HttpRequest& request() { return request_; }

 private:
  struct Beast;
  void read_head();

  std::unique_ptr<Beast> beast_;
  HttpRequest request_;
  size_t head_bytes_ = 0;
};

// Frames the pieces of the response to one request.
class ResponseFramer {
 public:
  ResponseFramer() = default;
  explicit ResponseFramer(const HttpRequest& request)
      : omits_body_(request.method == "HEAD"),
        can_chunk_(!request.is_http_1_0),
        keeps_alive_(request.keeps_alive) {}

  // The bytes to send.
  std::string frame(const HttpResponse& piece);
  bool has_begun() const { return has_begun_; }
  // Whether another request may follow on the connection.
  bool keeps_alive() const { return keeps_alive_; }
  void close_afterwards() { keeps_alive_ = false; }

 private:
  bool omits_body_ = false;
  bool can_chunk_ = false;
  bool keeps_alive_ = false;
  bool has_begun_ = false;
  bool is_chunked_ = false;
};

}  // namespace wootz::serve
