#include "tools/serve/reload.hpp"

namespace wootz::serve {
namespace {

class ReloadResponder : public Responder {
 public:
  ReloadResponder(Models& models, Handler::Wake wake) {
    outcome_->on_reload = [&outcome = *outcome_,
                           wake = std::move(wake)](const std::optional<std::string>& failure) {
      outcome.failure = failure;
      outcome.is_known = true;
      wake();
    };
    models.reload(std::shared_ptr<Models::OnReload>(outcome_, &outcome_->on_reload));
  }

  std::optional<HttpResponse> next() override {
    if (!outcome_->is_known) return std::nullopt;
    if (const std::optional<std::string>& failure = outcome_->failure)
      return error_response({500, "the old model is still served: " + *failure, "", "reload_failed"});
    return HttpResponse{.body = R"({"status":"ok"})"};
  }

 private:
  // The I/O thread leaves it alone until `is_known`.
  struct Outcome {
    Models::OnReload on_reload;
    std::optional<std::string> failure;
    std::atomic<bool> is_known = false;
  };

  std::shared_ptr<Outcome> outcome_ = std::make_shared<Outcome>();
};

}  // namespace

std::unique_ptr<Responder> start_reload(Models& models, std::string_view body, Handler::Wake wake) {
  // A package is native code, so no client may choose one. One that tries must not think that it has.
  if (!body.empty() && body != "{}") {
    throw Refusal(400,
                  "a reload takes no parameters, and reads the path that the server was started with; put "
                  "the new model there, and send no body");
  }
  return std::make_unique<ReloadResponder>(models, std::move(wake));
}

}  // namespace wootz::serve
