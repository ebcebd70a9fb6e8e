#pragma once

#include "language/engine/attachments.hpp"
#include "runtime/context.hpp"

namespace wootz::language {

// Runs a language model, and knows which tokens its KV cache holds. Each call is given a whole sequence and
// computes only what the cache lacks, so after an error or a cancel the next call is still right.
// One caller at a time.
class Decoder {
 public:
  // A `context` of zero means all that the model was compiled for.
  explicit Decoder(std::shared_ptr<const runtime::Model> model, int64_t context = 0);

  const runtime::Program& program() const { return runner_.model().program(); }
  size_t context() const { return static_cast<size_t>(limits_.context); }
  size_t vocabulary() const { return vocabulary_; }
  // How many tokens all calls together have put through the model.
  size_t computed_tokens() const { return computed_tokens_; }

  // Throws Error if they are more than the context holds, or if one is not in the vocabulary.
  void check(std::span<const int32_t> tokens) const;
  // Prefill: afterwards the KV cache holds exactly these tokens.
  void fill(std::span<const int32_t> tokens);
  // The same, and writes the logits of the last tokens: as many as `rows` has room for.
  void predict(std::span<const int32_t> tokens, std::span<float> rows);
  // Whether the model is on a GPU, which can take the argmax itself so that no logits are copied to the host.
  bool has_device_argmax() const { return decode_greedy_.has_value(); }
  // Like predict(), but gives the first token with the highest logit. Gives nothing if that logit is not
  // finite, or without has_device_argmax().
  std::optional<int32_t> predict_argmax(std::span<const int32_t> tokens);

  // See runtime::Context.
  void cancel() noexcept { runner_.cancel(); }
  void withdraw_cancel() { runner_.withdraw_cancel(); }
  // `poll` is called between kernels, about 20 times a second, on the caller's thread. It may throw, to stop.
  void poll_with(std::function<void()> poll);

 private:
  void keep_common_prefix(std::span<const int32_t> tokens);
  // Runs those of `tokens` that come after the cached ones, which must be a prefix of them. `logits` may be
  // null.
  void extend(std::span<const int32_t> tokens, float* logits);
  void run(size_t entry, std::span<const int32_t> tokens, void* output);

  runtime::Context runner_;
  CacheLimits limits_;
  size_t prefill_, decode_, score_;  // Entry points.
  std::optional<size_t> decode_greedy_;
  size_t vocabulary_ = 0;
  size_t most_tokens_ = 0;  // That one call of the model takes.

  std::vector<int32_t> cached_;
  // One past the furthest position that may have been written since the cache was last empty.
  size_t high_water_mark_ = 0;
  size_t computed_tokens_ = 0;
  std::vector<int64_t> tokens_, positions_;  // The inputs of a call.
};

}  // namespace wootz::language
