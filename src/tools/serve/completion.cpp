#include "tools/serve/completion.hpp"

#include <malloc.h>

#include "tools/serve/openai/writer.hpp"

namespace wootz::serve {
namespace {

// A request as a worker turns it from a body into generations. The I/O thread leaves it alone until
// `is_done`. It counts as open until both have let go, so clients that leave at once cannot pile up work.
struct Submission {
  Submission(Backend& backend, Endpoint endpoint, std::string body, Handler::Wake wake)
      : backend(backend),
        running(backend.models.current()),
        endpoint(endpoint),
        body(std::move(body)),
        wake(std::move(wake)) {
    ++backend.open_requests;
  }
  ~Submission() { --backend.open_requests; }

  void prepare() {
    const bool is_large = body.size() > large_bytes;
    try {
      submit(parse_request(endpoint, std::exchange(body, {}), running->model().tokenizer()));
    } catch (const std::exception&) {
      refusal = current_refusal(400);
    }
    if (is_large) malloc_trim(0);
    is_done = true;
    wake();
  }

  void submit(CompletionRequest request) {
    language::Generator& generator = running->model().generating();
    if (endpoint != Endpoint::completions)
      generations.push_back(generator.chat(request.messages, request.options));
    for (Prompt& prompt : request.prompts) {
      generations.push_back(prompt.tokens.empty()
                                ? generator.generate(prompt.text, request.options)
                                : generator.generate(std::move(prompt.tokens), request.options));
    }
    streams = request.stream;
    writer = make_writer(request, running->name());
    // Only now, so that nothing runs for a request that has one bad prompt.
    for (language::Generation& generation : generations) generation.start(wake);
  }

  Backend& backend;
  std::shared_ptr<RunningModel> running;  // The request keeps it through any reload.
  Endpoint endpoint;
  std::string body;
  Handler::Wake wake;

  std::atomic<bool> is_done = false;
  std::optional<Refusal> refusal;
  std::vector<language::Generation> generations;  // One for each prompt.
  std::unique_ptr<ReplyWriter> writer;
  bool streams = false;
};

class Completion : public Responder {
 public:
  explicit Completion(std::shared_ptr<Submission> submission)
      : backend_(submission->backend), submission_(std::move(submission)) {}
  ~Completion() override { backend_.metrics.abandoned += !has_ended_; }

  std::optional<HttpResponse> next() override {
    if (!submission_->is_done) return std::nullopt;
    if (submission_->refusal) return end_with(*submission_->refusal);
    try {
      take_parts();
    } catch (const std::exception&) {
      return end_with(current_refusal(500));
    }
    if (!submission_->streams)
      return has_ended_ ? std::optional(HttpResponse{.body = writer().whole().text()}) : std::nullopt;
    std::string events = writer().take_events();
    if (events.empty() && is_streaming_) return std::nullopt;
    is_streaming_ = true;
    return HttpResponse{.content_type = "text/event-stream; charset=utf-8",
                        .headers = "X-Accel-Buffering: no\r\n",  // Or nginx would hold the events back.
                        .body = std::move(events),
                        .is_last = has_ended_};
  }

 private:
  ReplyWriter& writer() { return *submission_->writer; }
  double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - arrival_).count();
  }

  void take_parts() {
    size_t choices = 0;
    for (language::Generation& generation : submission_->generations) {
      for (Reply& part : generation.take()) {
        if (!std::exchange(has_first_part_, true)) backend_.metrics.first_token.observe(seconds());
        part.choice += static_cast<int64_t>(choices);
        ended_choices_ += part.ending.has_value();
        writer().add(part);
      }
      choices += generation.choices();
    }
    if (ended_choices_ < choices) return;
    writer().finish();
    has_ended_ = true;
    backend_.metrics.whole_request.observe(seconds());
  }

  HttpResponse end_with(const Refusal& refusal) {
    has_ended_ = true;
    backend_.count_refusal(refusal);
    if (!is_streaming_) return error_response(refusal);
    writer().fail(refusal);
    return {.body = writer().take_events()};
  }

  Backend& backend_;
  std::shared_ptr<Submission> submission_;
  std::chrono::steady_clock::time_point arrival_ = std::chrono::steady_clock::now();
  size_t ended_choices_ = 0;
  bool has_first_part_ = false;
  bool is_streaming_ = false;
  bool has_ended_ = false;
};

}  // namespace

std::unique_ptr<Responder> start_completion(Backend& backend, Endpoint endpoint, std::string body,
                                            Handler::Wake wake) {
  auto submission = std::make_shared<Submission>(backend, endpoint, std::move(body), std::move(wake));
  backend.workers.post([weak = std::weak_ptr(submission)] {
    if (const auto wanted = weak.lock()) wanted->prepare();
  });
  return std::make_unique<Completion>(std::move(submission));
}

}  // namespace wootz::serve
