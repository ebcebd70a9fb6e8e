// What the whole pipeline makes of common patterns, in counts of steps, kernels and bytes.

#include <gmock/gmock.h>

#include "compiler/differential.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"
#include "runtime/context.hpp"
#include "support/error_message.hpp"
#include "support/oracle.hpp"

namespace wootz::test {
namespace decisions_tests {

using namespace ops;

const Size n = Size::symbol("n", {1, 512});

compiler::Compiled compiled(const std::function<Value(Builder&)>& build) {
  Builder builder;
  builder.output("y", build(builder));
  return compiler::compile({{std::move(builder).finish()}});
}

size_t steps(const std::function<Value(Builder&)>& build) {
  return compiled(build).program.entries[0].steps.size();
}

Value dense_layer(Value x, int64_t width) {
  return linear(x, weight(x.builder(), {width, x.extent(-1).value()}), weight(x.builder(), {width}));
}

Value encoder_layer(Value x) {
  Builder& builder = x.builder();
  const auto heads = [&] { return transpose(reshape(dense_layer(x, 32), {2, n, 4, 8}), 1, 2); };
  const auto norm = [&](Value sum) {
    return layer_norm(sum, 1, weight(builder, {32}), weight(builder, {32}), 1e-5);
  };
  const Value mixed =
      reshape(transpose(attention(heads(), heads(), heads(), {}, 0.35, false), 1, 2), x.shape());
  x = norm(x + dense_layer(mixed, 32));
  return norm(x + dense_layer(gelu(dense_layer(x, 64)), 32));
}

Value encoder(Builder& builder, int layers) {
  Value x = input(builder, {2, n, 32});
  for (int i = 0; i < layers; ++i) x = encoder_layer(x);
  return x;
}

TEST(Decisions, ElementwiseTreesAndNormsAreOneStep) {
  const auto x = [](Builder& b) { return input(b, {n, 40}); };
  EXPECT_EQ(steps([&](Builder& b) { return (x(b) * x(b) + x(b)) * silu(x(b)); }), 1);
  EXPECT_EQ(steps([&](Builder& b) { return layer_norm(x(b) + x(b), 1, weight(b, {40}), {}, 1e-5) * x(b); }),
            1);
  EXPECT_EQ(steps([&](Builder& b) { return gelu(dense_layer(x(b), 40)) + x(b); }), 1);
}

TEST(Decisions, AScatterIsSharedOutOnlyWhereItsWritesCannotMeet) {
  const auto tasks = [](int64_t head_stride) {
    const runtime::Program program = compiled([&](Builder& b) {
                                       const Value table = input(b, {3, 5, 64});
                                       Selection rows =
                                           select_by_index(table, 1, {input(b, {200}, DType::i64)}, false);
                                       rows.access.strides[0] = head_stride;
                                       return scatter(table, rows, input(b, {3, 200, 64}), false);
                                     }).program;
    runtime::Context context(std::make_shared<runtime::Model>(program));
    int64_t last = 0;
    context.observe_steps([&](const runtime::StepReport& step) { last = step.tasks; });
    std::mt19937 random(1);
    context.run(0, {random_array(DType::f32, {3, 5, 64}, random), random_array(DType::i64, {200}, random),
                    random_array(DType::f32, {3, 200, 64}, random)});
    return last;
  };
  EXPECT_EQ(tasks(5 * 64), 3);
  EXPECT_EQ(tasks(4 * 64), 1);
}

TEST(Decisions, AnEncoderLayerIsSevenStepsAndDepthAddsNoKernels) {
  const runtime::Program two = compiled([](Builder& b) { return encoder(b, 2); }).program;
  const runtime::Program twelve = compiled([](Builder& b) { return encoder(b, 12); }).program;
  EXPECT_EQ(twelve.entries[0].steps.size(), 12 * 7);
  EXPECT_EQ(twelve.kernels, two.kernels);
}

TEST(Decisions, OtherWeightsGiveTheSameCodeFromTheCache) {
  const compiler::Compiled first = compiled([](Builder& b) { return encoder(b, 2); });
  const compiler::Compiled second = compiled([](Builder& b) { return encoder(b, 2); });
  EXPECT_NE(first.program.weights[0].text(), second.program.weights[0].text());
  EXPECT_EQ(second.compiled_units, 0);
}

TEST(Decisions, TemporariesShareMemory) {
  const runtime::Entry entry = compiled([](Builder& b) {
                                 Value x = input(b, {8, 32});
                                 for (int i = 0; i < 20; ++i) x = relu(dense_layer(x, 32));
                                 return x;
                               }).program.entries[0];
  EXPECT_EQ(entry.sizes[entry.arena_bytes].a, 2 * sizeof(float) * 8 * 32);
}

TEST(Decisions, AStepWritesOneRowOfItsCacheInPlace) {
  const runtime::Entry entry =
      compiled([](Builder& b) {
        std::mt19937 random(1);
        const Value cache = b.state("cache", random_array(DType::f32, {100, 32}, random));
        const Selection row = select_by_index(cache, 0, {input(b, {}, DType::i64)}, false);
        const Value updated = scatter(cache, row, relu(input(b, {32})), false);
        b.write(cache, updated);
        return reduce(ScalarOp::add, updated, {0}, false);
      }).program.entries[0];
  EXPECT_EQ(entry.steps.size(), 2);
  EXPECT_EQ(entry.sizes[entry.arena_bytes].a, 0);
}

TEST(Decisions, RowsJoinAScatterOnlyIfItReplacesOneSlice) {
  const auto steps_with = [](int64_t tokens, bool accumulates) {
    return compiled([&](Builder& b) {
             std::mt19937 random(1);
             const Value cache = b.state("cache", random_array(DType::f32, {3, 100, 32}, random));
             const Selection rows = select_by_index(cache, 1, {input(b, {tokens}, DType::i64)}, false);
             const Value updated = scatter(cache, rows, softmax(input(b, {3, tokens, 32}), 2), accumulates);
             b.write(cache, updated);
             return reduce(ScalarOp::add, updated, {1}, false);
           })
        .program.entries[0]
        .steps.size();
  };
  EXPECT_EQ(steps_with(1, false), 2);
  EXPECT_EQ(steps_with(1, true), 3);
  EXPECT_EQ(steps_with(2, false), 3);
}

TEST(Decisions, ALongChainIsCutIntoKernelsOfBoundedSize) {
  const compiler::Compiled chain = compiled([](Builder& b) {
    Value x = input(b, {n});
    for (int i = 0; i < 20000; ++i) x = x * 0.5 + 1;
    return x;
  });
  EXPECT_GT(chain.program.entries[0].steps.size(), 100);
  EXPECT_LE(chain.program.kernels.size(), 2);
}

TEST(Decisions, ABadIndexNamesItsSourceAndTheNextCallWorks) {
  runtime::Context context(std::make_shared<runtime::Model>(
      compiled([](Builder& b) {
        b.set_origin(b.provenance().add(
            {"lookup", "aten.embedding.default", "", b.provenance().intern({{"model.py", 7}})}));
        const Value table = weight(b, {4, 65536});
        return relu(gather(table, select_by_index(table, 0, {input(b, {1}, DType::i64)}, false)));
      }).program));
  const auto row = [&](int64_t index) {
    const Array indices = Array::allocate(DType::i64, {1});
    indices.mutable_elements<int64_t>()[0] = index;
    return context.run(0, std::vector{indices});
  };
  EXPECT_THAT(error_message([&] { row(4); }),
              testing::AllOf(testing::HasSubstr("lookup"), testing::HasSubstr("model.py:7")));
  EXPECT_EQ(row(3)[0].element_count(), 65536);
}

}  // namespace decisions_tests
}  // namespace wootz::test
