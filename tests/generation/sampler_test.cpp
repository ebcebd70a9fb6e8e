#include "generation/sampler.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "support/error_message.hpp"

namespace wootz::generation {
namespace {

using test::error_message;
using testing::HasSubstr;
using Logits = std::vector<float>;
using Tokens = std::vector<Token>;

// The definition, with a sort and in doubles. What it gives is not normalised.
std::vector<double> chances(const Logits& logits, const Tokens& history, const Sampling& settings) {
  std::vector<double> weights(logits.begin(), logits.end());
  for (size_t back = 1; back <= std::min<size_t>(history.size(), settings.repeat_window); ++back) {
    const Token token = history[history.size() - back];
    weights[token] =
        logits[token] * (logits[token] > 0 ? 1 / settings.repeat_penalty : settings.repeat_penalty);
  }
  for (double& weight : weights) weight = std::exp(weight / settings.temperature);
  std::vector<double> sorted = weights;
  std::ranges::sort(sorted, std::greater());
  if (settings.top_k > 0 && settings.top_k < std::ssize(sorted))
    std::erase_if(sorted, [kth = sorted[settings.top_k - 1]](double weight) { return weight < kth; });
  std::vector<double> sums(sorted.size());
  std::partial_sum(sorted.begin(), sorted.end(), sums.begin());
  const double last = sorted[std::ranges::lower_bound(sums, settings.top_p * sums.back()) - sums.begin()];
  for (double& weight : weights)
    if (weight < last || weight < settings.min_p * sorted[0]) weight = 0;
  return weights;
}

// Each number of the seed's mt19937_64 is a place in the cumulative distribution, so every draw is known.
TEST(Sampler, DrawsWhatTheDefinitionDoes) {
  for (uint32_t seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    const auto one_of = [&]<class T>(std::initializer_list<T> values) {
      return values.begin()[random() % values.size()];
    };
    const Sampling settings = {.repeat_penalty = one_of({1.0, 1.5, 0.5}),
                               .repeat_window = one_of({0, 5, 64}),
                               .temperature = one_of({0.3, 1.0, 2.5}),
                               .top_k = one_of({0, 0, 1, 3, 40, 5000}),
                               .top_p = one_of({1.0, 1.0, 0.95, 0.43, 0.0}),
                               .min_p = one_of({0.0, 0.0, 0.05, 1.0}),
                               .seed = seed};
    Logits logits(one_of({1, 7, 64, 65, 3000}));
    const int levels = one_of({8, 1 << 20});  // Few levels make ties.
    for (float& logit : logits)
      logit = static_cast<float>(random() % levels) * 16 / static_cast<float>(levels) - 8;
    if (logits.size() > 1) logits[1] = -INFINITY;
    Tokens history(20);
    for (Token& token : history) token = static_cast<Token>(random() % logits.size());

    const std::vector<double> weights = chances(logits, history, settings);
    std::vector<double> sums(weights.size());
    std::partial_sum(weights.begin(), weights.end(), sums.begin());
    Sampler sampler(settings);
    std::mt19937_64 engine(seed);
    for (int draw = 0; draw < 30; ++draw) {
      const Token token = sampler.sample(logits, history);
      const double place = std::ldexp(static_cast<double>(engine()), -64);
      ASSERT_GT(weights.at(token), 0) << seed;
      ASSERT_LE(place, sums[token] / sums.back() + 1e-6) << seed;
      ASSERT_GE(place, (sums[token] - weights[token]) / sums.back() - 1e-6) << seed;
    }
  }
}

TEST(Sampler, GreedyTakesTheFirstOfTheLikeliest) {
  Logits logits(200, -1);
  logits[70] = logits[150] = 2;
  logits[199] = 1.5;
  EXPECT_EQ(Sampler({.temperature = 0}).sample(logits), 70);
  EXPECT_EQ(Sampler({.temperature = 0}, Tokens{70}).sample(logits), 150);
  EXPECT_EQ(Sampler({.repeat_penalty = 2, .temperature = 0}).sample(logits, Tokens{70, 150}), 199);
}

TEST(Sampler, ExtremeSettingsStillPickAPossibleToken) {
  const Logits logits = {-INFINITY, 3e38F, -INFINITY};
  for (const double extreme : {1e-300, 1e300})
    EXPECT_EQ(
        Sampler({.repeat_penalty = extreme, .temperature = extreme, .top_k = 2}).sample(logits, Tokens{0, 1}),
        1);
}

TEST(Sampler, BadLogitsAreErrors) {
  for (const double temperature : {0, 1}) {
    const auto error = [&](const Logits& logits) {
      return error_message([&] { Sampler({.temperature = temperature}).sample(logits); });
    };
    EXPECT_THAT(error({1, 2, NAN}), HasSubstr("token 2 is NaN"));
    EXPECT_THAT(error({INFINITY, 2}), HasSubstr("token 0 is infinite"));
    EXPECT_THAT(error({-INFINITY}), HasSubstr("none has a finite logit"));
    EXPECT_THAT(error({}), HasSubstr("none has a finite logit"));
  }
}

TEST(Sampler, BadSettingsAreErrors) {
  const std::pair<Sampling, const char*> cases[] = {{{.repeat_penalty = 0}, "repeat penalty is 0"},
                                                    {{.repeat_window = -1}, "repeat window is -1"},
                                                    {{.temperature = -1}, "temperature is -1"},
                                                    {{.temperature = NAN}, "temperature is nan"},
                                                    {{.top_k = -2}, "top-k is -2"},
                                                    {{.top_p = 95}, "top-p is 95"},
                                                    {{.min_p = NAN}, "min-p is nan"}};
  for (const auto& bad : cases)
    EXPECT_THAT(error_message([&] { const Sampler sampler(bad.first); }), HasSubstr(bad.second));
}

}  // namespace
}  // namespace wootz::generation
