#include "tools/serve/http/message.hpp"

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "tools/serve/limits.hpp"

namespace wootz::serve {
namespace {

namespace http = boost::beast::http;

Refusal oversized_head() {
  return {431, fmt::format("the headers are over the limit of {} KiB", limits::http_head_bytes >> 10)};
}

Refusal refusal_for(const boost::beast::error_code& error) {
  if (error == http::error::header_limit) return oversized_head();
  if (error == http::error::body_limit)
    return {413, fmt::format("the body is over the limit of {} MiB", limits::http_body_bytes >> 20)};
  return {400, fmt::format("this is not a valid HTTP/1.1 request: {}", error.message())};
}

}  // namespace

HttpResponse error_response(const Refusal& refusal) {
  const char* headers = refusal.status == 401   ? "WWW-Authenticate: Bearer\r\n"
                        : refusal.status == 503 ? "Retry-After: 1\r\n"
                                                : "";
  return {.status = refusal.status, .headers = headers, .body = refusal.json().text()};
}

struct RequestParser::Beast : http::request_parser<http::string_body> {};

RequestParser::RequestParser() : beast_(std::make_unique<Beast>()) {
  beast_->header_limit(limits::http_head_bytes);
  beast_->body_limit(limits::http_body_bytes);
}

RequestParser::~RequestParser() = default;

bool RequestParser::has_begun() const { return beast_->got_some(); }

RequestParser::Progress RequestParser::feed(std::string& input) {
  // Some clients end a body with a line break that they do not count.
  if (!has_begun()) input.erase(0, input.find_first_not_of("\r\n"));
  const bool had_head = beast_->is_header_done();
  size_t used = 0;
  while (used < input.size() && !beast_->is_done() && beast_->is_header_done() == had_head) {
    boost::beast::error_code error;
    used += beast_->put(boost::asio::buffer(input) + used, error);
    if (error == http::error::need_more) {
      // Beast bounds neither the line that starts a chunk nor the trailers.
      if (input.size() - used > limits::http_head_bytes) throw oversized_head();
      break;
    }
    if (error) throw refusal_for(error);
  }
  input.erase(0, used);
  if (!had_head) {
    head_bytes_ += used;
    if (head_bytes_ > limits::http_head_bytes) throw oversized_head();
    if (!beast_->is_header_done()) return Progress::needs_more;
    read_head();
    return Progress::head;
  }
  if (!beast_->is_done()) return Progress::needs_more;
  request_.body = std::move(beast_->get().body());
  return Progress::complete;
}

void RequestParser::read_head() {
  const auto& head = beast_->get();
  const auto header = [&](http::field name) -> std::optional<std::string> {
    if (head.count(name) > 1)
      throw Refusal(400, fmt::format("the header {} is given twice", std::string(to_string(name))));
    return head.count(name) == 0 ? std::nullopt : std::optional(std::string(head[name]));
  };
  const auto is = [](const std::optional<std::string>& value, const char* wanted) {
    return value && boost::beast::iequals(*value, wanted);
  };
  const std::string target(head.target());
  request_ = {
      .method = std::string(head.method_string()),
      .path = target.substr(0, target.find('?')),
      .host = header(http::field::host),
      .origin = header(http::field::origin),
      .authorization = header(http::field::authorization).value_or(""),
      .is_http_1_0 = head.version() == 10,
      .keeps_alive = beast_->keep_alive(),
      .expects_continue = head.version() != 10 && is(header(http::field::expect), "100-continue"),
  };
  if (!request_.host && !request_.is_http_1_0) throw Refusal(400, "an HTTP/1.1 request needs a Host header");
  // Otherwise the body would be read as the next request.
  if (const auto coding = header(http::field::transfer_encoding); coding && !is(coding, "chunked"))
    throw Refusal(400, "the only Transfer-Encoding that is supported is chunked");
  if (const auto coding = header(http::field::content_encoding); coding && !is(coding, "identity"))
    throw Refusal(415, "a compressed body is not supported; send it without a Content-Encoding");
}

std::string ResponseFramer::frame(const HttpResponse& piece) {
  std::string bytes;
  if (!std::exchange(has_begun_, true)) {
    is_chunked_ = !piece.is_last && can_chunk_;
    if (!piece.is_last && !can_chunk_) close_afterwards();  // Nothing else would mark the end.
    bytes = fmt::format(
        "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nX-Content-Type-Options: nosniff\r\n"
        "Cache-Control: no-store\r\nConnection: {}\r\n{}",
        piece.status, std::string(http::obsolete_reason(http::int_to_status(piece.status))),
        piece.content_type, keeps_alive_ ? "keep-alive" : "close", piece.headers);
    if (piece.is_last) bytes += fmt::format("Content-Length: {}\r\n", piece.body.size());
    bytes += is_chunked_ ? "Transfer-Encoding: chunked\r\n\r\n" : "\r\n";
  }
  if (omits_body_) return bytes;
  if (!is_chunked_) return bytes + piece.body;
  if (!piece.body.empty()) bytes += fmt::format("{:x}\r\n{}\r\n", piece.body.size(), piece.body);
  return piece.is_last ? bytes + "0\r\n\r\n" : bytes;
}

}  // namespace wootz::serve
