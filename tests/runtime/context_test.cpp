#include "runtime/context.hpp"

#include <gmock/gmock.h>

#include <cfenv>
#include <cstring>
#include <random>
#include <thread>

#include "programs.hpp"
#include "support/error_message.hpp"

namespace wootz::runtime {
namespace {

using test::error_message;
using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

Array filled(size_t count, float value) { return rows(std::vector<float>(count * 3, value)); }

std::string twice_sum_error(const Array& x, const Array& y) {
  Context context = sample_context();
  const std::string message = error_message([&] { context.run(twice_sum, {x, y}); });
  EXPECT_THAT(values_of(context.run(twice_sum, {filled(2, 1), filled(2, 2)})[0]), Each(6))
      << "after " << message;
  return message;
}

TEST(Context, ServesEverySizeAtEveryThreadCount) {
  Context context = sample_context();
  for (const int threads : {1, 2, 8, 3}) {
    const ThreadCount count(threads);
    for (const size_t size : {2, 999, 0, 1, 17}) {
      const Array result = context.run(twice_sum, {filled(size, 1), filled(size, 0.5)})[0];
      EXPECT_THAT(result.shape, ElementsAre(size, 3));
      EXPECT_THAT(values_of(result), Each(3));
    }
  }
}

TEST(Context, NamesWhatIsWrongWithAnInput) {
  const Array good = filled(2, 1);
  EXPECT_THAT(twice_sum_error(good, Array::allocate(DType::i64, {2, 3})),
              HasSubstr("input 'y' must be float32[s0, 3], but is int64[2, 3]"));
  EXPECT_THAT(twice_sum_error(Array::allocate(DType::f32, {6}), good), HasSubstr("rank is 1, not 2"));
  EXPECT_THAT(twice_sum_error(good, Array::allocate(DType::f32, {2, 4})),
              AllOf(HasSubstr("axis 1 was frozen at size 3"), HasSubstr("dynamic_shapes")));
  EXPECT_THAT(twice_sum_error(filled(1001, 1), good), HasSubstr("axis 0 must be from 0 to 1000"));
  EXPECT_THAT(twice_sum_error(good, filled(5, 1)),
              AllOf(HasSubstr("'y'"), HasSubstr("s0 = 2 (axis 0 of 'x')")));
  EXPECT_THAT(error_message([&] { sample_context().run(twice_sum, {good}); }),
              HasSubstr("takes 2 inputs (x, y), but got 1"));
}

TEST(Context, ChecksGuardsOnEveryCall) {
  Context context = sample_context();
  for (int call = 0; call < 2; ++call) {
    EXPECT_THAT(error_message([&] { context.run(twice_sum, {filled(13, 1), filled(13, 1)}); }),
                AllOf(HasSubstr("s0 % 7 != 6"), HasSubstr("s0 = 13"), HasSubstr("model.py:12")));
  }
}

TEST(Context, ReportsTheLowestFaultAtEveryThreadCount) {
  const Array x = filled(900, 99);
  std::fill_n(x.mutable_elements<float>().begin(), 440 * 3, 0);
  x.mutable_elements<float>()[440 * 3] = 42;
  for (const int threads : {1, 2, 8}) {
    const ThreadCount count(threads);
    EXPECT_EQ(
        twice_sum_error(x, filled(900, 0)),
        "index 42 is out of range for an axis of size 10 in #0 aten.embedding.default (lookup, module table) "
        "at model.py:12");
  }
}

TEST(Context, ReadsInputsByTheirStridesAtAnyAlignment) {
  std::mt19937 random(1);
  Context context = sample_context();
  std::vector<std::byte> memory(4096);
  for (int trial = 0; trial < 300; ++trial) {
    const int64_t shape[] = {static_cast<int64_t>(random() % 6), 3};
    const int64_t strides[] = {static_cast<int64_t>(random() % 13) - 6,
                               static_cast<int64_t>(random() % 7) - 3};
    std::byte* origin = memory.data() + 2048 + random() % 4;
    const auto value_at = [](int64_t offset) { return static_cast<float>(offset) / 8; };
    for (int64_t offset = -50; offset < 50; ++offset) {
      const float value = value_at(offset);
      std::memcpy(origin + offset * 4, &value, 4);
    }
    std::vector<float> expected;
    for (int64_t i = 0; i < shape[0] * 3; ++i)
      expected.push_back(2 * value_at(i / 3 * strides[0] + i % 3 * strides[1]));

    const Array zeros = filled(shape[0], 0);
    const TensorView inputs[] = {{DType::f32, origin, shape, strides}, TensorView::of(zeros)};
    ASSERT_EQ(values_of(context.run(twice_sum, inputs)[0]), expected) << "trial " << trial;
  }
}

TEST(Context, WritesMutatedInputsBackThroughTheirStrides) {
  float x[] = {1, 2, 3, 4, 5, 6};
  const int64_t transposed[] = {1, 2};
  const Array y = rows({10, 20, 30, 40, 50, 60});
  const TensorView inputs[] = {{DType::f32, x, y.shape, transposed, true}, TensorView::of(y)};
  sample_context().run(add_into, inputs);
  EXPECT_THAT(x, ElementsAre(11, 42, 23, 54, 35, 66));
}

TEST(Context, WritesToAnInputOnlyIfNoOtherHasItsElements) {
  const ThreadCount count(1);
  float memory[] = {1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4};
  const int64_t shape[] = {2, 3};
  const int64_t every_other_row[] = {6, 1};
  const auto add = [&](std::span<const int64_t> strides, int offset) {
    const TensorView inputs[] = {{DType::f32, memory + offset, shape, strides, true},
                                 {DType::f32, memory, shape, strides}};
    sample_context().run(add_into, inputs);
  };
  EXPECT_THAT(error_message([&] { add({}, 0); }), HasSubstr("share memory; pass a copy"));
  EXPECT_THAT(error_message([&] { add({}, 5); }), HasSubstr("share memory; pass a copy"));
  EXPECT_THAT(error_message([&] { add(every_other_row, 2); }), HasSubstr("share memory; pass a copy"));
  add(every_other_row, 3);
  EXPECT_THAT(memory, ElementsAre(1, 1, 1, 3, 3, 3, 3, 3, 3, 7, 7, 7));
}

TEST(Context, RefusesInputsThatItCannotWrite) {
  const Array y = filled(2, 1);
  float x[6] = {};
  const int64_t broadcast[] = {0, 1};
  const auto error_for = [&](const TensorView& view) {
    return error_message([&] { sample_context().run(add_into, std::vector{view, TensorView::of(y)}); });
  };
  EXPECT_THAT(error_for({DType::f32, x, y.shape}), HasSubstr("'x', but it is read-only"));
  EXPECT_THAT(error_for({DType::f32, x, y.shape, broadcast, true}), HasSubstr("broadcast along axis 0"));

  Program program = sample_program();
  program.entries[add_into].inputs[1].mutated = true;
  Context context(std::make_shared<Model>(program));
  EXPECT_THAT(error_message([&] { context.run(add_into, {y, y}); }), HasSubstr("share memory"));
}

TEST(Context, OwnsItsState) {
  const auto model = std::make_shared<Model>(sample_program());
  Context first(model);
  first.run(accumulate, {filled(1, 10)});
  EXPECT_THAT(values_of(first.run(accumulate, {filled(1, 10)})[0]), ElementsAre(42, 44, 46));
  EXPECT_THAT(values_of(Context(model).run(accumulate, {filled(1, 0)})[0]), ElementsAre(2, 4, 6));
}

TEST(Context, IgnoresAndKeepsTheCallersRoundingMode) {
  Context context = sample_context();
  fesetround(FE_UPWARD);
  const Array result = context.run(twice_sum, {filled(1, 1), filled(1, 0x1p-30F)})[0];
  EXPECT_EQ(fegetround(), FE_UPWARD);
  fesetround(FE_TONEAREST);
  EXPECT_THAT(values_of(result), Each(2));
}

TEST(Context, ReportsEachStepToAnObserver) {
  Context context = sample_context();
  std::vector<size_t> steps;
  context.observe_steps([&](const StepReport& report) {
    steps.push_back(report.step);
    EXPECT_EQ(report.tasks, 5);
    EXPECT_EQ(report.flops, 60);
    EXPECT_EQ(report.bytes, 12);
  });
  context.run(twice_sum, {filled(5, 1), filled(5, 1)});
  EXPECT_THAT(steps, ElementsAre(0, 1, 2));
}

TEST(Context, RunsBesideOthersOnOneModel) {
  const ThreadCount count(3);
  const auto model = std::make_shared<Model>(sample_program());
  std::vector<std::jthread> callers;
  for (const float value : {0.5F, 1.0F, 1.5F, 2.0F}) {
    callers.emplace_back([&model, value] {
      Context context(model);
      for (int call = 0; call < 200; ++call) {
        ASSERT_THAT(values_of(context.run(twice_sum, {filled(50, value), filled(50, value)})[0]),
                    Each(4 * value));
      }
    });
  }
}

}  // namespace
}  // namespace wootz::runtime
