#include "generation/sampler.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <numbers>
#include <numeric>

#include "base/error.hpp"

namespace wootz::generation {
namespace {

// Four lanes are what every x86-64 and Arm machine has.
using Floats [[gnu::vector_size(16)]] = float;
using Integers [[gnu::vector_size(16)]] = int32_t;
constexpr size_t lanes = 4;

constexpr size_t block_size = 64;
constexpr float never = -INFINITY;
// The likeliest token weighs 2^30.
constexpr int weight_bits = 30;

Floats load_lanes(const float* source) {
  Floats values;
  std::memcpy(&values, source, sizeof values);
  return values;
}

Floats larger(Floats a, Floats b) { return a > b ? a : b; }

// 2^(x + weight_bits) for x <= 0, rounded. The C library's exp differs between platforms.
Integers weight_of(Floats x) {
  x = larger(x, Floats{} - (weight_bits + 2));
  const Integers whole = __builtin_convertvector(x - 0.5F, Integers);
  const Floats y = (x - __builtin_convertvector(whole, Floats)) * std::numbers::ln2_v<float>;
  const Floats series =
      1 + y * (1 + y * (1.F / 2 + y * (1.F / 6 + y * (1.F / 24 + y * (1.F / 120 + y * (1.F / 720))))));
  const auto power = std::bit_cast<Floats>((whole + (127 + weight_bits)) << 23);
  return __builtin_convertvector(series * power + 0.5F, Integers);
}

// Grows with the weight: 32 buckets for each power of two.
constexpr size_t bucket_of(int32_t weight) {
  return (std::bit_cast<uint32_t>(static_cast<float>(weight | 1)) - std::bit_cast<uint32_t>(1.F)) >> 18;
}

int64_t sum_from(int32_t floor, std::span<const int32_t> weights) {
  int64_t sum = 0;
  for (const int32_t weight : weights) sum += weight >= floor ? weight : 0;
  return sum;
}

void pad_to_blocks(std::vector<float>& scores) {
  scores.resize((scores.size() + block_size - 1) / block_size * block_size, never);
}

float kth_largest(std::vector<float>& values, int64_t k) {
  if (k > std::ssize(values)) return never;
  std::nth_element(values.begin(), values.begin() + (k - 1), values.end(), std::greater());
  return values[k - 1];
}

}  // namespace

Sampler::Sampler(const Sampling& settings, std::span<const Token> suppressed)
    : settings_(settings), suppressed_(suppressed.begin(), suppressed.end()), random_(settings.seed) {
  require(std::isfinite(settings.repeat_penalty) && settings.repeat_penalty > 0,
          "the repeat penalty is {}; it must be above 0, and 1 turns it off", settings.repeat_penalty);
  require(settings.repeat_window >= 0, "the repeat window is {}; it must be 0 or more tokens",
          settings.repeat_window);
  require(std::isfinite(settings.temperature) && settings.temperature >= 0,
          "the temperature is {}; it must be 0 or more, and 0 takes the likeliest token",
          settings.temperature);
  require(settings.top_k >= 0, "top-k is {}; it must be 0 or more, and 0 keeps every token", settings.top_k);
  require(settings.top_p >= 0 && settings.top_p <= 1,
          "top-p is {}; it must be from 0 to 1, and 1 keeps every token", settings.top_p);
  require(settings.min_p >= 0 && settings.min_p <= 1,
          "min-p is {}; it must be from 0 to 1, and 0 keeps every token", settings.min_p);
}

Token Sampler::sample(std::span<const float> logits, std::span<const Token> history) {
  load(logits, history);
  const float peak = find_peaks();
  if (settings_.temperature == 0) {
    const auto block = std::ranges::find(peaks_, peak) - peaks_.begin();
    return static_cast<Token>(std::find(scores_.begin() + block * int64_t{block_size}, scores_.end(), peak) -
                              scores_.begin());
  }
  candidates_.clear();
  if (settings_.top_k > 0 && settings_.top_k < std::ssize(logits)) gather(top_k_floor());
  weigh(peak);
  const auto min_p_floor = static_cast<int32_t>(std::ceil(settings_.min_p * (1 << weight_bits)));
  return draw(std::max(min_p_floor, settings_.top_p < 1 ? top_p_floor() : 0));
}

void Sampler::load(std::span<const float> logits, std::span<const Token> history) {
  scores_.assign(logits.begin(), logits.end());
  pad_to_blocks(scores_);
  const auto checked = [&](Token token) {
    require(token >= 0 && token < std::ssize(logits), "there is no token {} among {} logits", token,
            logits.size());
    return token;
  };
  if (const double penalty = settings_.repeat_penalty; penalty != 1) {
    for (const Token token : history.last(std::min(settings_.repeat_window, std::ssize(history)))) {
      const double logit = logits[checked(token)];
      if (std::isfinite(logit))
        scores_[token] = static_cast<float>(
            std::clamp<double>(logit > 0 ? logit / penalty : logit * penalty, -FLT_MAX, FLT_MAX));
    }
  }
  for (const Token token : suppressed_) scores_[checked(token)] = never;
}

float Sampler::find_peaks() {
  peaks_.resize(scores_.size() / block_size);
  float peak = never;
  Integers sound = ~Integers{};
  for (size_t block = 0; block < peaks_.size(); ++block) {
    Floats highest = Floats{} + never;
    for (size_t i = block * block_size; i < (block + 1) * block_size; i += lanes) {
      const Floats scores = load_lanes(&scores_[i]);
      sound &= scores <= FLT_MAX;
      highest = larger(highest, scores);
    }
    peaks_[block] = std::max(std::max(highest[0], highest[1]), std::max(highest[2], highest[3]));
    peak = std::max(peak, peaks_[block]);
  }
  if (!(sound[0] & sound[1] & sound[2] & sound[3])) {
    const auto bad = std::ranges::find_if_not(scores_, [](float score) { return score <= FLT_MAX; });
    fail("the logit of token {} is {}; the model's weights may be damaged", bad - scores_.begin(),
         std::isnan(*bad) ? "NaN" : "infinite");
  }
  require(peak != never, "no token can be sampled: none has a finite logit");
  return peak;
}

float Sampler::top_k_floor() {
  // k blocks reach the k-th highest peak, so nothing below that matters, and few blocks need a look.
  best_scores_ = peaks_;
  const float bound = kth_largest(best_scores_, settings_.top_k);
  best_scores_.clear();
  for (size_t block = 0; block < peaks_.size(); ++block) {
    if (peaks_[block] < bound) continue;
    for (const float score : std::span(scores_).subspan(block * block_size, block_size))
      if (score >= bound) best_scores_.push_back(score);
  }
  return kth_largest(best_scores_, settings_.top_k);
}

void Sampler::gather(float floor) {
  for (size_t block = 0; block < peaks_.size(); ++block) {
    if (peaks_[block] < floor) continue;
    for (size_t token = block * block_size; token < (block + 1) * block_size; ++token) {
      if (scores_[token] < floor) continue;
      scores_[candidates_.size()] = scores_[token];
      candidates_.push_back(static_cast<Token>(token));
    }
  }
  scores_.resize(candidates_.size());
  pad_to_blocks(scores_);
}

void Sampler::weigh(float peak) {
  // Neither zero nor infinite, for either would make a NaN.
  const auto scale =
      static_cast<float>(std::clamp<double>(std::numbers::log2e / settings_.temperature, FLT_MIN, FLT_MAX));
  weights_.resize(scores_.size());
  const std::span scores = scores_;
  const std::span weights = weights_;
  for (size_t i = 0; i < scores.size(); i += lanes) {
    const Integers four = weight_of((load_lanes(&scores[i]) - peak) * scale);
    std::memcpy(&weights[i], &four, sizeof four);
  }
}

int32_t Sampler::top_p_floor() {
  // Summing by bucket shows which holds the last token needed, and only that one is sorted.
  std::array<int64_t, bucket_of(1 << weight_bits) + 1> sums{};
  for (const int32_t weight : weights_) sums[bucket_of(weight)] += weight;
  const auto total = static_cast<double>(std::reduce(sums.begin(), sums.end()));
  auto wanted = std::max<int64_t>(1, static_cast<int64_t>(std::ceil(settings_.top_p * total)));
  size_t bucket = sums.size() - 1;
  for (; sums[bucket] < wanted; --bucket) wanted -= sums[bucket];

  best_weights_.clear();
  for (const int32_t weight : weights_)
    if (bucket_of(weight) == bucket) best_weights_.push_back(weight);
  std::ranges::sort(best_weights_, std::greater());
  return *std::ranges::find_if(best_weights_, [&](int32_t weight) { return (wanted -= weight) <= 0; });
}

Token Sampler::draw(int32_t floor) {
  // The standard fixes the engine's numbers, but not what a distribution makes of them.
  const auto total = static_cast<__uint128_t>(sum_from(floor, weights_));
  auto rest = static_cast<int64_t>(total * random_() >> 64);
  for (size_t i = 0;; ++i) {
    rest -= weights_[i] >= floor ? weights_[i] : 0;
    if (rest < 0) return candidates_.empty() ? static_cast<Token>(i) : candidates_[i];
  }
}

}  // namespace wootz::generation
