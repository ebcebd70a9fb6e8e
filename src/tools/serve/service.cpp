#include "tools/serve/service.hpp"

#include "tools/serve/completion.hpp"
#include "tools/serve/embedding.hpp"
#include "tools/serve/reload.hpp"

namespace wootz::serve {
namespace {

constexpr std::string_view chat_page =
#include "chat_page.inc"
    ;

constexpr std::pair<std::string_view, Endpoint> endpoints[] = {{"/v1/chat/completions", Endpoint::chat},
                                                               {"/v1/completions", Endpoint::completions},
                                                               {"/v1/responses", Endpoint::responses}};

std::optional<Endpoint> endpoint_at(std::string_view path) {
  const auto* found = std::ranges::find(endpoints, path, &std::pair<std::string_view, Endpoint>::first);
  return found == std::end(endpoints) ? std::nullopt : std::optional(found->second);
}

constexpr std::string_view embeddings_path = "/v1/embeddings";
constexpr std::string_view rerank_path = "/v1/rerank";
constexpr std::string_view reload_path = "/reload";

bool takes_post(std::string_view path) {
  return endpoint_at(path) || path == embeddings_path || path == rerank_path || path == reload_path;
}

class Ready : public Responder {
 public:
  explicit Ready(HttpResponse response) : response_(std::move(response)) {}
  std::optional<HttpResponse> next() override { return std::move(response_); }

 private:
  HttpResponse response_;
};

class Service : public Handler {
 public:
  Service(const ServiceOptions& options, size_t most_requests)
      : backend_{.log_failure = options.log_failure, .models = Models(options.source)},
        guard_(options.guard),
        most_requests_(most_requests) {}

  void screen(const HttpRequest& head) override {
    guard_.check_site(head);
    // The page asks for the key itself, and neither a probe nor a browser's preflight can give one.
    if (head.path != "/" && head.path != "/health" && head.method != "OPTIONS") guard_.check_key(head);
  }

  std::unique_ptr<Responder> respond(HttpRequest request, Wake wake) override {
    if (!takes_post(request.path) || request.method != "POST")
      return std::make_unique<Ready>(answer_at_once(request));
    if (request.path == reload_path) return start_reload(backend_.models, request.body, std::move(wake));
    const std::optional<Endpoint> endpoint = endpoint_at(request.path);
    try {
      if (endpoint && !generates_) language::refuse_to_generate();
      if (!endpoint && generates_) language::refuse_to_embed();
    } catch (const Error& error) {
      throw Refusal(400, error.what(), "model", "unsupported_value");
    }
    if (backend_.open_requests >= most_requests_)
      throw Refusal(503, fmt::format("the server is at its limit of {} requests; try again", most_requests_));
    if (!endpoint)
      return start_embedding(backend_, request.path == rerank_path, std::move(request.body), std::move(wake));
    return start_completion(backend_, *endpoint, std::move(request.body), std::move(wake));
  }

  void on_response(HttpResponse& response) override {
    ++backend_.metrics.responses[response.status];
    // A browser never sends the key of its own accord, so a page that has it was given it.
    if (!guard_.api_key.empty()) response.headers += "Access-Control-Allow-Origin: *\r\n";
  }

  void on_hangup() override { backend_.models.reload(); }

  std::string model_name() const { return backend_.models.current()->name(); }

 private:
  HttpResponse answer_at_once(const HttpRequest& request) const {
    std::optional<HttpResponse> response = resource(request.path);
    if (!response && !takes_post(request.path)) {
      return error_response(
          {404, fmt::format("there is nothing at '{}'; the API has /v1/chat/completions, "
                            "/v1/completions, /v1/responses, /v1/embeddings, /v1/rerank and /v1/models",
                            excerpt(request.path))});
    }
    if (response && (request.method == "GET" || request.method == "HEAD")) return std::move(*response);
    const std::string_view methods = response ? "GET, HEAD, OPTIONS" : "POST, OPTIONS";
    response = request.method == "OPTIONS"
                   ? HttpResponse{.content_type = "text/plain",
                                  .headers = "Access-Control-Allow-Headers: Authorization, *\r\n"}
                   : error_response({405, fmt::format("this path takes only {}", methods)});
    response->headers += fmt::format("Allow: {}\r\n", methods);
    return std::move(*response);
  }

  std::optional<HttpResponse> resource(std::string_view path) const {
    if (path == "/") {
      // The rest of the policy is in the page, which cannot state this part.
      return HttpResponse{.content_type = "text/html; charset=utf-8",
                          .headers = "Content-Security-Policy: frame-ancestors 'none'\r\n",
                          .body = std::string(chat_page)};
    }
    if (path == "/health") return HttpResponse{.body = R"({"status":"ok"})"};
    if (path == "/metrics") {
      return HttpResponse{.content_type = "text/plain; version=0.0.4; charset=utf-8",
                          .body = backend_.metrics.text(backend_.models.metrics(), backend_.open_requests)};
    }
    if (path == "/v1/models")
      return HttpResponse{.body = Json::object({{"object", "list"}, {"data", Json::list({model()})}}).text()};
    // Here too, any name means the one model.
    if (path.starts_with("/v1/models/")) return HttpResponse{.body = model().text()};
    return std::nullopt;
  }

  Json model() const {
    const std::shared_ptr running = backend_.models.current();
    return Json::object({{"id", running->name()},
                         {"object", "model"},
                         {"created", running->loaded_at()},
                         {"owned_by", "wootz"},
                         {"max_model_len", running->model().context()}});
  }

  Backend backend_;
  Guard guard_;
  size_t most_requests_;
  bool generates_ = backend_.models.current()->model().generator != nullptr;  // No reload changes it.
};

}  // namespace

void serve(HttpServer& server, const ServiceOptions& options) {
  Service service(options, server.capacity().requests);
  server.run(service, [&] { options.on_listening(service.model_name()); });
}

}  // namespace wootz::serve
