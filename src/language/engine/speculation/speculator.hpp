#pragma once

#include "language/engine/decoder.hpp"
#include "language/engine/speculation/ngram_guesser.hpp"

namespace wootz::language {

// What speculation knows of one sequence.
struct Speculation {
  std::vector<Token> draft;  // Guesses at its next tokens.

  NgramGuesser ngrams;
  // Of the draft model:
  Decoder::Sequence* sequence = nullptr;
  HitRate model_rate = 0.7;
  // By how sure the model was of a token.
  std::array<HitRate, 3> rates_by_confidence = {0.35, 0.65, 0.9};
  std::vector<size_t> confidences;  // One for each token of the draft, if that is the model's.
};

// Drafts as many tokens as raise the expected speed, which is none where guesses fail or rows are dear. A
// draft only saves steps: each token is still sampled from the model's own logits, and the draft stands while
// it agrees.
class Speculator {
 public:
  struct Candidate {
    Speculation* speculation = nullptr;
    std::span<const Token> tokens;
    size_t limit = 0;  // Of its draft.
  };

  // The draft model may be null.
  Speculator(std::unique_ptr<Decoder> model, size_t vocabulary)
      : model_(std::move(model)), vocabulary_(vocabulary) {}

  // Sets the draft of each, for a step of only these sequences.
  void draft(std::span<const Candidate> candidates, const Poll& poll);
  // After such a step.
  void record_step(size_t rows, double seconds) { cost_.record(rows, seconds); }
  // After each token that was sampled where the draft has one.
  static void record_token(Speculation& speculation, size_t index, bool is_accepted);
  // When its sequence ends or pauses.
  void close(Speculation& speculation);

 private:
  struct Drafting : Candidate {
    double chance = 1;  // That all of the draft so far is accepted.
  };

  double model_seconds(size_t sequences) const;
  bool catch_up(const Candidate& candidate, size_t& spare_rows, const Poll& poll);
  void draft_with_model(std::vector<Drafting> drafting, StepYield& yield, const Poll& poll);
  bool extend(Drafting& drafting, std::span<const float> logits, size_t sequences, StepYield& yield) const;

  std::unique_ptr<Decoder> model_;
  size_t vocabulary_;  // Of the main model.
  StepCost cost_, model_cost_;
  std::vector<float> logits_;
};

}  // namespace wootz::language
