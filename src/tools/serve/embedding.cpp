#include "tools/serve/embedding.hpp"

#include <malloc.h>

#include "tools/serve/limits.hpp"
#include "tools/serve/openai/embedding.hpp"

namespace wootz::serve {
namespace {

// A request as it goes from a worker to the packer, and to a worker again, which writes the response. The I/O
// thread leaves it alone until `is_done`. It counts as open until all have let go.
class EmbeddingWork : public std::enable_shared_from_this<EmbeddingWork> {
 public:
  EmbeddingWork(Backend& backend, bool reranks, std::string body, Handler::Wake wake)
      : backend_(backend),
        running_(backend.models.current()),
        reranks_(reranks),
        body_(std::move(body)),
        wake_(std::move(wake)) {
    ++backend_.open_requests;
  }
  ~EmbeddingWork() { --backend_.open_requests; }

  void start() { post(&EmbeddingWork::submit, 400); }
  bool is_done() const { return is_done_; }
  const std::optional<Refusal>& refusal() const { return refusal_; }
  std::string take_response() { return std::move(response_); }

 private:
  // An Error of the step that has no kind gets `status`.
  void post(void (EmbeddingWork::*step)(), int status) {
    backend_.workers.post([weak = weak_from_this(), step, status] {
      const std::shared_ptr work = weak.lock();
      if (!work) return;
      try {
        std::invoke(step, *work);
      } catch (const std::exception&) {
        work->refusal_ = current_refusal(status);
        work->end();
      }
    });
  }

  void submit() {
    const language::Embedder& embedder = running_->model().embedding();
    const language::InputMaker& inputs = embedder.inputs();
    const std::string body = std::exchange(body_, {});
    if (reranks_) {
      embedder.check_reranking();
      request_ = parse_rerank_request(body);
      job_.inputs = inputs.of_pairs(request_.query, request_.documents, request_.options,
                                    limits::request_embedded_tokens);
    } else {
      embedder.check_embedding({});
      request_ = parse_embedding_request(body, inputs.vocabulary(), embedder.width());
      job_.inputs = inputs.of_texts(request_.texts, request_.options, limits::request_embedded_tokens);
    }
    job_.on_end = [this] { post(&EmbeddingWork::write, 500); };
    running_->packer().submit({shared_from_this(), &job_});
  }

  void write() {
    if (job_.error) std::rethrow_exception(job_.error);
    const Array results = reranks_
                              ? job_.results
                              : running_->model().embedding().finish_vectors(job_.results, request_.options);
    size_t tokens = 0;
    for (const language::EncoderInput& input : job_.inputs) tokens += input.tokens.size();
    response_ = embedding_response(request_, results.elements<float>(), running_->name(), tokens).text();
    end();
  }

  void end() {
    if (is_large_ || response_.size() > large_bytes) malloc_trim(0);
    is_done_ = true;
    wake_();
  }

  Backend& backend_;
  std::shared_ptr<RunningModel> running_;  // The request keeps it through any reload.
  bool reranks_;
  std::string body_;
  bool is_large_ = body_.size() > large_bytes;
  Handler::Wake wake_;
  EmbeddingRequest request_;
  Packer::Job job_;
  std::string response_;
  std::optional<Refusal> refusal_;
  std::atomic<bool> is_done_ = false;
};

class EmbeddingResponder : public Responder {
 public:
  EmbeddingResponder(Backend& backend, std::shared_ptr<EmbeddingWork> work)
      : backend_(backend), work_(std::move(work)) {}
  ~EmbeddingResponder() override { backend_.metrics.abandoned += !has_ended_; }

  std::optional<HttpResponse> next() override {
    if (!work_->is_done()) return std::nullopt;
    has_ended_ = true;
    if (const std::optional<Refusal>& refusal = work_->refusal()) {
      backend_.count_refusal(*refusal);
      return error_response(*refusal);
    }
    backend_.metrics.whole_request.observe(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - arrival_).count());
    return HttpResponse{.body = work_->take_response()};
  }

 private:
  Backend& backend_;
  std::shared_ptr<EmbeddingWork> work_;
  std::chrono::steady_clock::time_point arrival_ = std::chrono::steady_clock::now();
  bool has_ended_ = false;
};

}  // namespace

std::unique_ptr<Responder> start_embedding(Backend& backend, bool reranks, std::string body,
                                           Handler::Wake wake) {
  auto work = std::make_shared<EmbeddingWork>(backend, reranks, std::move(body), std::move(wake));
  work->start();
  return std::make_unique<EmbeddingResponder>(backend, std::move(work));
}

}  // namespace wootz::serve
