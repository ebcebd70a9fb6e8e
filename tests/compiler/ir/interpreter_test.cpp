#include "compiler/ir/interpreter.hpp"

#include <gmock/gmock.h>

#include "compiler/ir/arrays.hpp"
#include "compiler/ops/builder.hpp"
#include "support/error_message.hpp"

namespace wootz::ir {
namespace {

using namespace ops;

using namespace test;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(Interpreter, TakesSymbolsFromInputsAndChecksThem) {
  const Size n = Size::symbol("n", {1, 4});
  Builder builder;
  builder.input("x", {DType::f32, {2 * n + 1}});
  builder.guard(less(1, n), "n > 1");
  builder.output("n", builder.fill_size({}, n));
  const Graph graph = std::move(builder).finish();
  const auto message = [&](const std::vector<Array>& inputs) {
    return error_message([&] { interpret(graph, inputs); });
  };

  EXPECT_THAT(values_of<int64_t>(interpret(graph, {counting({7})})[0]), ElementsAre(3));
  EXPECT_EQ(message({}), "expected 1 inputs, got 0");
  EXPECT_EQ(message({counting({6})}), "input 'x' must be float32[2*n + 1], but is float32[6]");
  EXPECT_THAT(message({counting({7, 1})}), HasSubstr("but is float32[7, 1]"));
  EXPECT_THAT(message({int64s({1}, {0})}), HasSubstr("but is int64[1]"));
  EXPECT_THAT(message({counting({11})}), HasSubstr("with n from 1 to 4"));
  EXPECT_THAT(message({counting({3})}), HasSubstr("break the condition n > 1"));
}

TEST(Interpreter, ReplacesWrittenStateAndInputsWhenTheCallEnds) {
  Builder builder;
  const Value x = builder.input("x", {DType::f32, {1}});
  const Array initial = floats({1}, {100});
  const Value total = builder.state("total", initial);
  builder.write(total, builder.add(Pointwise{ScalarOp::add}, {total, x}, x.type()));
  builder.write(x, builder.add(Pointwise{ScalarOp::add}, {x, x}, x.type()));
  builder.output("before", total);
  const Graph graph = std::move(builder).finish();

  std::vector<Array> inputs = {floats({1}, {1})};
  StateValues state;
  EXPECT_THAT(values_of(interpret(graph, inputs, state)[0]), ElementsAre(100));
  EXPECT_THAT(values_of(interpret(graph, inputs, state)[0]), ElementsAre(101));
  EXPECT_THAT(values_of(state.at("total")), ElementsAre(103));
  EXPECT_THAT(values_of(inputs[0]), ElementsAre(4));
  EXPECT_THAT(values_of(initial), ElementsAre(100));
}

TEST(Interpreter, NamesTheOperationThatFailed) {
  Builder builder;
  const Value x = builder.input("x", {DType::i64, {1}});
  const uint32_t stack = builder.provenance().intern({{"model.py", 12}});
  builder.set_origin(builder.provenance().add({"div_3", "aten.div.Tensor", "", stack}));
  builder.output("y", builder.add(Pointwise{ScalarOp::div}, {x, x}, x.type()));
  const Graph graph = std::move(builder).finish();
  EXPECT_THAT(error_message([&] { interpret(graph, {int64s({1}, {0})}); }),
              AllOf(HasSubstr("division by zero"), HasSubstr("div_3 (aten.div.Tensor) at model.py:12")));
}

}  // namespace
}  // namespace wootz::ir
