#include <gmock/gmock.h>

#include <algorithm>

#include "compiler/ops/math.hpp"
#include "compiler/passes/constant_values.hpp"
#include "support/error_message.hpp"

namespace wootz::passes {
namespace {

using namespace ops;

constexpr int64_t length = 70'000;  // Enough for several threads.

// One shared constant, doubled and divided by each divisor.
std::vector<Array> quotients(const std::vector<int64_t>& divisors) {
  Builder builder;
  const auto constant = [&](int64_t value, const std::vector<int64_t>& shape) {
    const Array array = Array::allocate(DType::i64, shape);
    std::ranges::fill(array.mutable_elements<int64_t>(), value);
    return builder.constant("", array);
  };
  const Value shared = constant(60, {length});
  for (size_t i = 0; i < divisors.size(); ++i)
    builder.output(std::to_string(i), (shared + shared) / constant(divisors[i], {length}));
  const Graph graph = std::move(builder).finish();

  std::vector<Need> needs(graph.size(), Need::operand);
  for (const Output& output : graph.outputs) needs[output.value] = Need::result;
  const std::vector<Array> values = constant_values(graph, needs);
  std::vector<Array> results;
  results.reserve(graph.outputs.size());
  for (const Output& output : graph.outputs) results.push_back(values[output.value]);
  return results;
}

TEST(Folding, GroupsShareAConstant) {
  const std::vector<int64_t> divisors = {1, 2, 3, 4, 5, 6};
  const std::vector<Array> results = quotients(divisors);
  for (size_t i = 0; i < divisors.size(); ++i)
    EXPECT_EQ(std::ranges::count(results[i].elements<int64_t>(), 120 / divisors[i]), length);
}

TEST(Folding, ReportsTheFirstGroupThatFails) {
  const std::string alone = test::error_message([] { quotients({1, 0}); });
  EXPECT_THAT(alone, testing::HasSubstr("= div : int64[70000]: integer division by zero"));
  EXPECT_EQ(test::error_message([] { quotients({1, 0, 0, 2, 0, 0}); }), alone);
}

}  // namespace
}  // namespace wootz::passes
