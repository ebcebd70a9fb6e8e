#include "language/engine/decoder.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <numeric>

#include "base/error.hpp"

namespace wootz::language {
namespace {

size_t find_entry(const runtime::Program& program, std::string_view name) {
  const auto found = std::ranges::find(program.entries, name, &runtime::Entry::name);
  require(found != program.entries.end(), "the language model has no entry point '{}'", name);
  return found - program.entries.begin();
}

}  // namespace

Decoder::Decoder(std::shared_ptr<const runtime::Model> model, int64_t context)
    : runner_(std::move(model)),
      limits_(cache_limits_of(program())),
      prefill_(find_entry(program(), "prefill")),
      decode_(find_entry(program(), "decode")),
      score_(find_entry(program(), "score")),
      vocabulary_(program().entries[decode_].outputs.at(0).axes.at(1).max),
      most_tokens_(program().entries[prefill_].inputs.at(0).axes.at(0).max) {
  require(context >= 0, "the context cannot be {} tokens", context);
  require(context <= limits_.context,
          "the package has a context of {} tokens; for {}, compile the GGUF file again with --context",
          limits_.context, context);
  if (context > 0) limits_.context = context;
  if (runner_.model().gpu() != nullptr) decode_greedy_ = find_entry(program(), "decode_greedy");
}

void Decoder::check(std::span<const int32_t> tokens) const {
  require(tokens.size() <= context(),
          "the prompt has {} tokens, but the context holds {}; shorten it, or choose a longer context",
          tokens.size(), context());
  for (const int32_t token : tokens) {
    require(token >= 0 && static_cast<size_t>(token) < vocabulary_,
            "the token {} is not in the vocabulary, which has {}", token, vocabulary_);
  }
}

void Decoder::fill(std::span<const int32_t> tokens) {
  check(tokens);
  keep_common_prefix(tokens);
  extend(tokens, nullptr);
}

void Decoder::predict(std::span<const int32_t> tokens, std::span<float> rows) {
  check(tokens);
  const size_t count = rows.size() / vocabulary_;
  invariant(count <= tokens.size(), "each row of logits has a token");
  const std::span<const int32_t> without_logits = tokens.first(tokens.size() - count);
  keep_common_prefix(without_logits);
  extend(without_logits, nullptr);
  extend(tokens, rows.data());
}

std::optional<int32_t> Decoder::predict_argmax(std::span<const int32_t> tokens) {
  check(tokens);
  if (!decode_greedy_ || tokens.empty()) return std::nullopt;
  const std::span<const int32_t> earlier = tokens.first(tokens.size() - 1);
  keep_common_prefix(earlier);
  extend(earlier, nullptr);
  int64_t token = -1;
  run(*decode_greedy_, tokens.last(1), &token);
  return token < 0 ? std::nullopt : std::optional(static_cast<int32_t>(token));
}

void Decoder::poll_with(std::function<void()> poll) {
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds interval(50);
  runner_.poll_with([poll = std::move(poll), last = Clock::now()]() mutable {
    if (Clock::now() - last < interval) return;
    last = Clock::now();
    poll();
  });
}

void Decoder::keep_common_prefix(std::span<const int32_t> tokens) {
  size_t kept = std::ranges::mismatch(cached_, tokens).in1 - cached_.begin();
  if (high_water_mark_ - kept > static_cast<size_t>(limits_.rewind)) kept = 0;
  if (kept == 0) high_water_mark_ = 0;
  cached_.resize(kept);
}

void Decoder::extend(std::span<const int32_t> tokens, float* logits) {
  while (cached_.size() < tokens.size()) {
    const size_t count = std::min(most_tokens_, tokens.size() - cached_.size());
    run(logits == nullptr ? prefill_ : (count == 1 ? decode_ : score_), tokens.subspan(cached_.size(), count),
        logits);
    if (logits != nullptr) logits += count * vocabulary_;
  }
}

void Decoder::run(size_t entry, std::span<const int32_t> tokens, void* output) {
  tokens_.assign(tokens.begin(), tokens.end());
  positions_.resize(tokens.size());
  std::iota(positions_.begin(), positions_.end(), std::ssize(cached_));
  const std::array<int64_t, 1> shape = {std::ssize(tokens)};
  const std::array<TensorView, 2> inputs = {
      {{DType::i64, tokens_.data(), shape}, {DType::i64, positions_.data(), shape}}};

  // A call that fails may still have overwritten a ring buffer. Nothing else that it writes is read again.
  runner_.accept_torn_state();
  high_water_mark_ = std::max(high_water_mark_, cached_.size() + tokens.size());
  runner_.run(entry, inputs, std::span(&output, output == nullptr ? 0 : 1));
  cached_.insert(cached_.end(), tokens.begin(), tokens.end());
  computed_tokens_ += tokens.size();
}

}  // namespace wootz::language
