#include <gmock/gmock.h>

#include "inspect/describe/describe.hpp"
#include "inspect/sample_inputs.hpp"
#include "support/error_message.hpp"

namespace wootz::inspect {
namespace {

using runtime::SizeRow;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// Takes x[s0, s1] and y[2*s1], where s1 is at most 512 and must be a multiple of 50.
runtime::Program guarded_program() {
  enum : runtime::SizeId { zero, two, fifty, s0, s1, twice_s1, remainder, divides };
  const auto constant = [](int64_t value) { return SizeRow{SizeRow::Kind::constant, {}, value}; };
  return {.entries = {{.name = "forward",
                       .inputs = {{"x", DType::f32, {{s0, 1, INT64_MAX, "s0"}, {s1, 1, 512, "s1"}}},
                                  {"y", DType::i64, {{twice_s1, 2, 1024, "2*s1"}}}},
                       .sizes = {constant(0),
                                 constant(2),
                                 constant(50),
                                 {SizeRow::Kind::input_extent, {}, 0, 0},
                                 {SizeRow::Kind::input_extent, {}, 0, 1},
                                 {SizeRow::Kind::operation, SizeOp::multiply, s1, two},
                                 {SizeRow::Kind::operation, SizeOp::remainder, s1, fifty},
                                 {SizeRow::Kind::operation, SizeOp::equal, remainder, zero}},
                       .guards = {{divides, "s1 % 50 == 0"}}}}};
}

std::vector<Extents> shapes_for(const std::vector<std::optional<Extents>>& given) {
  const runtime::Program program = guarded_program();
  return choose_shapes(program, program.entries[0], given);
}

TEST(ChooseShapes, SatisfiesGuardsAndDerivedSizes) {
  const std::vector<Extents> shapes = shapes_for({std::nullopt, std::nullopt});
  EXPECT_EQ(shapes[0][1] % 50, 0);
  EXPECT_THAT(shapes[1], ElementsAre(2 * shapes[0][1]));
}

TEST(ChooseShapes, FitsTheRestToGivenShapes) {
  EXPECT_THAT(shapes_for({Extents{4, 300}, std::nullopt}),
              ElementsAre(ElementsAre(4, 300), ElementsAre(600)));
  EXPECT_EQ(shapes_for({std::nullopt, Extents{200}})[0][1], 100);
}

TEST(ChooseShapes, SaysWhyNoneFit) {
  EXPECT_THAT(test::error_message([] { shapes_for({Extents{1, 7}, std::nullopt}); }),
              HasSubstr("s1 % 50 == 0"));
  EXPECT_THAT(test::error_message([] { shapes_for({Extents{1}, std::nullopt}); }), HasSubstr("rank"));
}

TEST(Describe, ShowsSizesAndKeepsNamesHarmless) {
  runtime::Program program = guarded_program();
  program.entries[0].inputs[0].name = "x\x1b[2J\xff";
  EXPECT_THAT(describe(program), AllOf(HasSubstr("float32[s0, s1]"), HasSubstr("s0 is at least 1"),
                                       HasSubstr("s1 is from 1 to 512"), Not(HasSubstr("\x1b"))));
  EXPECT_THAT(describe_as_json(program), HasSubstr(R"("x\u001b[2J\ufffd")"));
}

}  // namespace
}  // namespace wootz::inspect
