#include "language/engine/perplexity.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "language/sampling/logprobs.hpp"

namespace wootz::language {
namespace {

// The most rows of logits in one call, so that with a large vocabulary they stay within tens of megabytes.
constexpr size_t most_rows = 64;

// In nats.
double surprise(std::span<const float> logits, Token token) { return log_sum_exp(logits) - logits[token]; }

class Tally {
 public:
  void add_chunk(Engine& engine, std::span<const Token> chunk, const Poll& poll) {
    engine.check(chunk);
    const size_t vocabulary = engine.limits().vocabulary;
    for (size_t first = chunk.size() / 2; first + 1 < chunk.size(); first += most_rows) {
      const size_t rows = std::min(most_rows, chunk.size() - 1 - first);
      logits_.resize(rows * vocabulary);
      engine.predict(chunk.first(first + rows), logits_, poll);
      for (size_t row = 0; row < rows; ++row) {
        const double nats =
            surprise(std::span(logits_).subspan(row * vocabulary, vocabulary), chunk[first + row + 1]);
        sum_ += nats;
        sum_of_squares_ += nats * nats;
      }
      tokens_ += rows;
    }
    ++chunks_;
  }

  Perplexity result() const {
    const auto count = static_cast<double>(tokens_);
    const double mean = sum_ / count;
    const double variance = std::max(sum_of_squares_ / count - mean * mean, 0.0);
    return {std::exp(mean), std::exp(mean) * std::sqrt(variance / std::max(count - 1, 1.0)), chunks_,
            tokens_};
  }

 private:
  double sum_ = 0;
  double sum_of_squares_ = 0;
  size_t chunks_ = 0;
  size_t tokens_ = 0;
  std::vector<float> logits_;
};

}  // namespace

Perplexity perplexity(Engine& engine, const Tokenizer& tokenizer, std::string_view text, size_t most_chunks,
                      const std::function<void(const Perplexity& so_far, size_t all_chunks)>& progress,
                      const Poll& poll) {
  const size_t length = engine.limits().context;
  require(length >= 3, "a context of {} leaves no token to score; choose a longer one", length);
  std::vector<Token> tokens = tokenizer.encode(text);
  require(tokens.size() >= length,
          "the text has {} tokens, and one chunk takes {}; give more text, or choose a shorter context",
          tokens.size(), length);
  const size_t chunks = std::min(tokens.size() / length, most_chunks);
  Tally tally;
  for (size_t i = 0; i < chunks; ++i) {
    const std::span<Token> chunk = std::span(tokens).subspan(i * length, length);
    if (tokenizer.adds_bos()) chunk[0] = tokenizer.bos().value_or(chunk[0]);
    tally.add_chunk(engine, chunk, poll);
    progress(tally.result(), chunks);
  }
  return tally.result();
}

}  // namespace wootz::language
