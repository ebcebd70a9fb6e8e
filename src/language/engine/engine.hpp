#pragma once

#include <stop_token>

#include "language/engine/decoder.hpp"
#include "language/reply/reply_stream.hpp"
#include "language/sampling/sampler.hpp"

namespace wootz::language {

struct EngineOptions {
  int64_t max_sequences = 32;  // That run at once. More wait their turn.
  // Whether tokens are guessed ahead, from the context or by the draft model. It changes no output.
  bool speculate = true;
  // Whether earlier texts may take all of the KV cache. Otherwise they take about as much as running ones.
  bool fills_cache = false;
};

// What the engine is doing, and totals since it was made.
struct EngineMetrics {
  size_t running = 0;
  size_t waiting = 0;
  Decoder::Occupancy cache;
  size_t steps = 0;
  size_t computed_tokens = 0;  // All that went through the model.
  size_t prompt_tokens = 0;
  size_t cached_tokens = 0;
  size_t completion_tokens = 0;
  size_t drafted_tokens = 0;
  size_t accepted_tokens = 0;  // Of those drafted.
  size_t pauses = 0;           // How often a sequence gave up its place in the cache.
};

// A prompt, and all that decides its replies.
struct Request {
  Tokenizer tokenizer;
  std::vector<Token> prompt;
  Sampling sampling;
  std::vector<ReplyStream> streams;  // One for each reply.
  int64_t max_tokens = INT64_MAX;
  std::optional<int64_t> logprobs = {};
};

class Engine;

// The replies to one request, as they come. It starts when it is first read, and is abandoned when it is
// destroyed, which never waits for a step. It must not outlive its engine. One reader at a time.
class Generation {
 public:
  Generation(Generation&& other) noexcept;
  Generation& operator=(Generation&& other) noexcept;
  ~Generation();

  size_t choices() const;
  // Joins the queue now, and runs to its end along with others, however little of it is read.
  void start();
  // Waits for the next part of any reply, and runs steps meanwhile unless another thread does. Empty once all
  // replies have ended. It throws the request's own failure, which is final, or what `poll` throws, after
  // which another call carries on.
  std::optional<Reply> next(const Poll& poll = {});
  // Reads to the end, and gives what was unread of each reply. `on_part` may be empty.
  std::vector<Reply> finish(const std::function<void(const Reply&)>& on_part = {}, const Poll& poll = {});

  // For a reader that cannot wait, while another thread runs Engine::serve(). It starts the request. `notify`
  // is called, on either thread, when take() has news. It must be quick and must not call the engine.
  void start(std::function<void()> notify);
  // The parts that have come, which may be none. It throws the request's failure once they have been taken.
  // A request whose parts are not taken is held back, and gives way to others.
  std::vector<Reply> take();

 private:
  friend Engine;
  struct Body;
  explicit Generation(std::unique_ptr<Body> body);

  std::unique_ptr<Body> body_;
};

// Runs requests together, a step at a time. It has no thread: whichever caller needs a result runs the steps,
// for all. Any number of threads may use it.
class Engine {
 public:
  // The `draft` model must have the same tokens.
  explicit Engine(std::unique_ptr<Decoder> decoder, const EngineOptions& options = {},
                  std::unique_ptr<Decoder> draft = {});
  ~Engine();

  const Decoder::Limits& limits() const;
  EngineMetrics metrics() const;

  // Throws Error for a bad prompt or option, and runs nothing.
  Generation submit(Request request);
  // Writes the logits that follow the last tokens: as many as `rows` has room for.
  void predict(std::span<const Token> tokens, std::span<float> rows, const Poll& poll = {});
  // Throws the Error that submit() and predict() would for these tokens.
  void check(std::span<const Token> tokens) const;
  // Runs steps whenever there is work, until a stop is requested.
  void serve(const std::stop_token& stop);

 private:
  friend Generation;
  struct Shared;
  std::unique_ptr<Shared> shared_;
};

}  // namespace wootz::language
