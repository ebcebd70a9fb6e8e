#pragma once

#include <algorithm>
#include <list>

#include "language/engine/decoder.hpp"

namespace wootz::language {

// A model that writes what a test tells it to. It caches nothing between sequences.
class ScriptedDecoder : public Decoder {
 public:
  // Given all tokens so far, it raises some of the logits, which start at zero. It may throw.
  using Script = std::function<void(std::span<const Token> tokens, std::span<float> logits)>;

  ScriptedDecoder(size_t vocabulary, Script script, size_t context = 8192)
      : Decoder({.context = context, .vocabulary = vocabulary, .step_tokens = 256, .batches = true}),
        script_(std::move(script)) {}

  Sequence* open(std::span<const Token> /*tokens*/, size_t /*reusable*/) override {
    return &sequences_.emplace_back();
  }

  void close(Sequence& sequence) override {
    sequences_.remove_if([&](const Sequence& each) { return &each == &sequence; });
  }

  void step(std::span<const Chunk> chunks, std::span<float> logits, const Poll& poll) override {
    if (poll) poll();
    std::ranges::fill(logits, 0);
    for (const Chunk& chunk : chunks) {
      std::vector<Token> all = chunk.sequence->tokens;
      all.insert(all.end(), chunk.tokens.begin(), chunk.tokens.end());
      for (size_t left = chunk.logit_rows; left-- > 0; logits = logits.subspan(limits().vocabulary))
        script_(std::span(all).first(all.size() - left), logits.first(limits().vocabulary));
    }
    for (const Chunk& chunk : chunks)
      chunk.sequence->tokens.insert(chunk.sequence->tokens.end(), chunk.tokens.begin(), chunk.tokens.end());
    seconds_ += 1;
  }

  // Every step takes as long, so speculation does not depend on the machine.
  double now() const override { return seconds_; }

 private:
  Script script_;
  double seconds_ = 0;
  std::list<Sequence> sequences_;
};

}  // namespace wootz::language
