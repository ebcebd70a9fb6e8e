#include "language/engine/speculation/speculator.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace wootz::language {
namespace {

// From the lead of the likeliest token over the next, in nats, which takes no softmax.
std::pair<Token, size_t> argmax_and_confidence(std::span<const float> logits) {
  Token best = 0;
  float first = -INFINITY, second = -INFINITY;
  for (size_t i = 0; i < logits.size(); ++i) {
    if (!(logits[i] > second)) continue;
    second = std::min(first, logits[i]);
    if (logits[i] <= first) continue;
    first = logits[i];
    best = static_cast<Token>(i);
  }
  const float lead = first - second;
  return {best, lead > 2.5F ? 2 : lead > 0.8F ? 1 : 0};
}

}  // namespace

void Speculator::draft(std::span<const Candidate> candidates, const Poll& poll) {
  if (!cost_.is_known()) return;
  StepYield yield(cost_, candidates.size());
  std::vector<Drafting> by_model;
  size_t spare_rows = model_ ? model_->limits().step_tokens : 0;
  for (const Candidate& candidate : candidates) {
    Speculation& speculation = *candidate.speculation;
    speculation.confidences.clear();
    speculation.ngrams.follow(candidate.tokens);
    if (model_ && candidate.limit > 0 && speculation.model_rate.value() > speculation.ngrams.chance()) {
      if (!yield.pays(speculation.model_rate.value(), model_seconds(candidates.size()))) {
        speculation.model_rate.fade();  // So that it is tried again.
      } else if (catch_up(candidate, spare_rows, poll)) {
        by_model.push_back({candidate});
        continue;
      }
    }
    speculation.draft = speculation.ngrams.draft(candidate.tokens, candidate.limit, yield);
  }

  // The draft model forgets its guesses at once, so its cache never holds a token that may be refused.
  const auto forget_guesses = [&] {
    for (const Drafting& each : by_model) model_->rewind(*each.speculation->sequence, each.tokens.size());
  };
  try {
    draft_with_model(by_model, yield, poll);
  } catch (...) {
    forget_guesses();
    throw;
  }
  forget_guesses();
}

void Speculator::record_token(Speculation& speculation, size_t index, bool is_accepted) {
  if (index >= speculation.confidences.size()) return;
  speculation.model_rate.record(is_accepted);
  speculation.rates_by_confidence[speculation.confidences[index]].record(is_accepted);
}

void Speculator::close(Speculation& speculation) {
  if (speculation.sequence != nullptr) model_->close(*std::exchange(speculation.sequence, nullptr));
}

// Each sequence's share of one step of the draft model.
double Speculator::model_seconds(size_t sequences) const {
  return model_cost_.is_known() ? model_cost_.seconds(sequences) / static_cast<double>(sequences) : 0;
}

// Whether the draft model's next step can take all that it lacks of the sequence. If not it takes some now,
// so that a long prompt is spread over many steps.
bool Speculator::catch_up(const Candidate& candidate, size_t& spare_rows, const Poll& poll) {
  Speculation& speculation = *candidate.speculation;
  const std::span<const Token> tokens = candidate.tokens;
  if (tokens.size() + candidate.limit > model_->limits().context || spare_rows == 0) return false;
  if (speculation.sequence == nullptr) speculation.sequence = model_->open(tokens, tokens.size() - 1);
  if (speculation.sequence == nullptr) return false;
  const std::span<const Token> lacking = tokens.subspan(speculation.sequence->tokens.size());
  if (lacking.empty()) return false;  // The step that it last drafted for was interrupted.
  const size_t vocabulary = model_->limits().vocabulary;
  if (static_cast<size_t>(std::ranges::max(lacking)) >= vocabulary) return false;
  const size_t rows = std::min(lacking.size(), spare_rows);
  if (!model_->reserve(*speculation.sequence, rows)) {
    close(speculation);
    return false;
  }
  spare_rows -= rows;
  if (rows == lacking.size()) return true;
  const Decoder::Chunk chunk = {speculation.sequence, lacking.first(rows)};
  model_->step({&chunk, 1}, {}, poll);
  return false;
}

void Speculator::draft_with_model(std::vector<Drafting> drafting, StepYield& yield, const Poll& poll) {
  while (!drafting.empty()) {
    std::vector<Decoder::Chunk> chunks;
    size_t rows = 0;
    for (const Drafting& each : drafting) {
      const Speculation& speculation = *each.speculation;
      const auto tokens = speculation.draft.empty() ? each.tokens.subspan(speculation.sequence->tokens.size())
                                                    : std::span(speculation.draft).last(1);
      chunks.push_back({speculation.sequence, tokens, 1});
      rows += tokens.size();
    }
    const size_t vocabulary = model_->limits().vocabulary;
    logits_.resize(chunks.size() * vocabulary);
    const double start = model_->now();
    model_->step(chunks, logits_, poll);
    const double seconds = model_->now() - start;
    if (rows <= 2 * chunks.size()) {  // The others are prompts.
      model_cost_.record(rows, seconds);
      yield.add_seconds(seconds);
    }

    std::vector<Drafting> going_on;
    for (size_t i = 0; i < drafting.size(); ++i) {
      const auto logits = std::span(logits_).subspan(i * vocabulary, std::min(vocabulary, vocabulary_));
      if (extend(drafting[i], logits, drafting.size(), yield)) going_on.push_back(drafting[i]);
    }
    drafting = std::move(going_on);
  }
}

// Adds the model's guess to the draft if it pays, and says whether another is worth its step.
bool Speculator::extend(Drafting& drafting, std::span<const float> logits, size_t sequences,
                        StepYield& yield) const {
  Speculation& speculation = *drafting.speculation;
  const auto [token, confidence] = argmax_and_confidence(logits);
  drafting.chance *= speculation.rates_by_confidence[confidence].value();
  if (!yield.pays(drafting.chance)) {
    // The step was wasted, and nothing will check this guess.
    if (speculation.draft.empty()) speculation.model_rate.record(false);
    speculation.rates_by_confidence[confidence].fade();
    return false;
  }
  yield.add_row(drafting.chance);
  speculation.draft.push_back(token);
  speculation.confidences.push_back(confidence);
  return speculation.draft.size() < drafting.limit &&
         yield.pays(drafting.chance * speculation.model_rate.value(), model_seconds(sequences)) &&
         model_->reserve(*speculation.sequence, 1);
}

}  // namespace wootz::language
