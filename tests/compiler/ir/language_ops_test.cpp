// The composites that language models are made of, against their definitions.

#include <gmock/gmock.h>

#include <cmath>

#include "compiler/ir/arrays.hpp"
#include "compiler/ir/interpreter.hpp"
#include "compiler/ops/feed_forward.hpp"
#include "compiler/ops/logits.hpp"
#include "compiler/ops/rope.hpp"

namespace wootz::test {
namespace language_ops_tests {

using namespace ops;
using testing::ElementsAre;
using testing::FloatNear;

Array evaluated(const std::function<Value(Builder&)>& build) {
  Builder builder;
  builder.output("y", build(builder));
  std::vector<Array> inputs;
  StateValues state;
  return interpret(std::move(builder).finish(), inputs, state).at(0);
}

auto near(double value) { return FloatNear(static_cast<float>(value), 1e-5F); }

TEST(Rope, RotatesEachPairByItsPositionTimesItsFrequency) {
  // With a base of 100, the two pairs rotate by 1 and by 0.1 for each position.
  const auto rotated = [](double a, double b, double c, double d) {
    return ElementsAre(near(a * std::cos(3) - c * std::sin(3)), near(b * std::cos(0.3) - d * std::sin(0.3)),
                       near(c * std::cos(3) + a * std::sin(3)), near(d * std::cos(0.3) + b * std::sin(0.3)));
  };
  const auto rope = [](Builder& b) {
    return Rope(rope_frequencies(4, 100), b.constant("p", int64s({1}, {3})));
  };
  const auto head = [](Builder& b) { return b.constant("head", floats({1, 1, 4}, {1, 1, 3, 5})); };
  EXPECT_THAT(values_of(evaluated([&](Builder& b) { return rope(b)(head(b)); })), rotated(1, 1, 3, 5));

  // The head's root mean square is 3.
  const Array normed = evaluated([&](Builder& b) {
    return rope(b).after_rms_norm(head(b), b.constant("weight", floats({4}, {3, 6, 1, -3})), 0);
  });
  EXPECT_THAT(values_of(normed), rotated(1, 2, 1, -5));
}

TEST(Experts, ATokenMixesItsHighestScoringExpertsByTheirSoftmax) {
  const auto routing = [](Builder& b) {
    return route_to_experts(b.constant("scores", floats({2, 4}, {0, 2, -1, 3, 1, 0, 1, 1})), 2);
  };
  EXPECT_THAT(values_of<int64_t>(evaluated([&](Builder& b) { return routing(b).experts; })),
              ElementsAre(3, 1, 0, 2));

  const Array mixed = evaluated([&](Builder& b) {
    const Routing routed = routing(b);
    const Value ones = b.fill({DType::f32, {2, 2, 1}}, 1);
    return combine_experts(scale_by_expert(ones, b.constant("scales", counting({4})), routed), routed);
  });
  const double first = 1 / (1 + std::exp(-1));
  EXPECT_THAT(values_of(mixed), ElementsAre(near(3 * first + (1 - first)), near(1)));
}

TEST(GreedyToken, IsTheFirstOfTheHighestUnlessThatIsNotFinite) {
  const auto token = [](float highest) {
    std::vector<float> logits(300, -2);
    logits[130] = logits[131] = logits[299] = highest;
    return values_of<int64_t>(
        evaluated([&](Builder& b) { return greedy_token(b.constant("logits", floats({1, 300}, logits))); }));
  };
  EXPECT_THAT(token(-1), ElementsAre(130));
  EXPECT_THAT(token(INFINITY), ElementsAre(-1));
  EXPECT_THAT(token(NAN), ElementsAre(-1));
}

}  // namespace language_ops_tests
}  // namespace wootz::test
