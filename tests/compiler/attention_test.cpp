// Attention in bfloat16, of few queries, and with an epilogue. contraction_test.cpp has the float32 tiles.

#include <gmock/gmock.h>

#include "compiler/differential.hpp"
#include "compiler/fusion/kernel_shape.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"

namespace wootz::test {
namespace attention_tests {

using namespace ops;

const Size n = Size::symbol("n", {0, 1000});

Value heads(Builder& b, int count, const Size& length, int depth, DType dtype = DType::bf16) {
  return transpose(input(b, {2, length, count, depth}, dtype), 1, 2);
}

// The primitive itself, whose operands stay as narrow as they are.
Value attend(const Values& operands, float scale, bool causal = false) {
  const Shape& q = operands[0].shape();
  return operands[0].builder().add(Attention{scale, causal}, operands,
                                   {DType::f32, {q[0], q[2], q[1], operands[2].extent(3)}});
}

Value mask_for(Builder& b, int count, const Size& queries, const Size& keys, double hidden) {
  const Value seen = input(b, {2, 1, queries, keys}, DType::boolean);
  const Value mask = select(seen, input(b, {keys}), b.fill({DType::f32, {}}, hidden));
  return broadcast_to(mask, {2, count, queries, keys});
}

// Each weight is within 2^-7 of its own size and no value exceeds 1, so the results are compared as bfloat16.
TEST(Kernels, AttentionInBfloat16) {
  const auto rounded = [](Value x) -> Values { return {convert(x, DType::bf16)}; };
  std::vector<Case> cases;
  add_case(cases, "grouped and causal",
           [&](Builder& b) {
             return rounded(attend({heads(b, 4, n, 34), heads(b, 2, n, 34), heads(b, 2, n, 37)}, 1.7F, true));
           },
           {1, 2, 17, 65, 131, 259});
  for (const double hidden : {-HUGE_VAL, double{std::numeric_limits<float>::lowest()}}) {
    add_case(cases, fmt::format("masked with {}", hidden),
             [&](Builder& b) {
               return rounded(attend({heads(b, 3, 21, 32), heads(b, 3, n, 32), heads(b, 3, n, 5),
                                      mask_for(b, 3, 21, n, hidden)},
                                     0.125F));
             },
             {0, 1, 3, 131});
  }
  // Values this wide leave room to keep three blocks of them.
  add_case(cases, "grouped, with values that a head's tasks share",
           [&](Builder& b) {
             return rounded(attend({heads(b, 4, 67, 8), heads(b, 2, n, 8), heads(b, 2, n, 259)}, 1.7F));
           },
           {0, 3, 259, 515});
  add_case(cases, "an odd depth, which has no pairs", [&](Builder& b) {
    return rounded(attend({heads(b, 1, 19, 7), heads(b, 1, 9, 7), heads(b, 1, 9, 7)}, 1));
  });
  add_case(cases, "a negative scale", [&](Builder& b) {
    return rounded(attend({heads(b, 1, 19, 8), heads(b, 1, 9, 8), heads(b, 1, 9, 8)}, -40));
  });
  expect_agreement_everywhere(cases);
}

// Infinities and NaN are planted in one of q, k and v at a time, and some queries see no key.
TEST(Kernels, AttentionAsModelsSpellItOut) {
  const auto sometimes = [](Value x, double planted) {
    return select(pointwise(ScalarOp::lt, {input(x.builder(), x.shape()), like(x, -0.97)}), like(x, planted),
                  x);
  };
  const std::pair<Attention, double> forms[] = {{{.keeps_nan = true}, -HUGE_VAL},
                                                {{.drops_nan = true}, -HUGE_VAL},
                                                {{.keeps_nan = true, .replaces_below = -2}, -3}};
  std::vector<Case> cases;
  for (const auto& [form, hidden] : forms) {
    for (const int queries : {2, 19}) {
      const auto build = [&, op = form, fill = hidden](Builder& b) {
        const Values operands = {input(b, {2, 2, queries, 5}), input(b, {2, 1, n, 5}),
                                 input(b, {2, 1, n, 18}), mask_for(b, 2, queries, n, fill)};
        Values results;
        for (const auto& [index, planted] : {std::pair(0, HUGE_VAL), {1, NAN}, {2, NAN}}) {
          Values changed = operands;
          changed[index] = sometimes(operands[index], planted);
          results.push_back(b.add(op, changed, {DType::f32, {2, queries, 2, 18}}));
        }
        return results;
      };
      add_case(cases, fmt::format("case {}", cases.size()), build, {0, 1, 2, 3, 9});
    }
  }
  expect_agreement(cases, {});
}

TEST(Kernels, AttentionOfFewQueries) {
  const std::vector<int64_t> lengths = {0, 1, 2, 17, 131, 301};
  std::vector<Case> cases;
  add_case(
      cases, "one query of grouped heads, masked",
      [&](Builder& b) -> Values {
        const auto cache = [&](int depth) { return heads(b, 2, n, depth, DType::f32); };
        return {relu(
            attend({heads(b, 12, 1, 35, DType::f32), cache(35), cache(70), mask_for(b, 12, 1, n, -HUGE_VAL)},
                   0.7F))};
      },
      lengths);
  add_case(
      cases, "five queries in float16, masked and causal",
      [&](Builder& b) -> Values {
        const auto tensor = [&](const Size& length) { return heads(b, 3, length, 16, DType::f16); };
        return {attend({tensor(5), tensor(n), tensor(n), mask_for(b, 3, 5, n, -HUGE_VAL)}, 1, true)};
      },
      lengths);
  add_case(
      cases, "two strided queries of grouped heads",
      [&](Builder& b) -> Values {
        return {attend(
            {transpose(input(b, {1, 4, 9, 2}), 2, 3), input(b, {1, 1, n, 9}), input(b, {1, 1, n, 3})}, 2)};
      },
      lengths);
  expect_agreement_everywhere(cases);
}

// Texts of 150 and 7 tokens in turn. Some ranges are empty, and some reach beyond the keys.
TEST(Kernels, AttentionInRanges) {
  std::vector<Case> cases;
  for (const bool slides : {false, true}) {
    add_case(cases, slides ? "windows, in float16" : "whole texts",
             [&](Builder& b) -> Values {
               const Value query = b.iota({n, 1});
               const Value place = remainder(query, like(query, 157));
               const Value is_long = pointwise(ScalarOp::lt, {place, like(place, 150)});
               const Value first = query - select(is_long, place, place + -150);
               const Value end = first + select(is_long, like(first, 150), like(first, 7));
               const Value ranges =
                   slides ? concat({query + -40, pointwise(ScalarOp::min, {query + 41, end + -45})}, 1)
                          : concat({first, end}, 1);
               const DType dtype = slides ? DType::f16 : DType::f32;
               const Values operands = {heads(b, 4, n, 34, dtype), heads(b, 2, n, 34, dtype),
                                        heads(b, 2, n, 21, dtype), ranges};
               return {relu(
                   b.add(Attention{.scale = 0.7F, .ranged = true}, operands, {DType::f32, {2, n, 4, 21}}))};
             },
             {0, 1, 64, 170});
  }
  expect_agreement_everywhere(cases);
}

TEST(Kernels, AttentionRoundsItsOwnResult) {
  std::vector<Case> cases;
  add_case(cases, "merged heads", [&](Builder& b) -> Values {
    const Value result = attend({heads(b, 3, 40, 8), heads(b, 3, 40, 8), heads(b, 3, 40, 8)}, 1);
    return {convert(reshape(result, {80, 24}), DType::bf16)};
  });
  EXPECT_EQ(fusion::kernels_of(lowered(cases[0].graph)).size(), 1U);
  expect_agreement(cases, {});
}

}  // namespace attention_tests
}  // namespace wootz::test
