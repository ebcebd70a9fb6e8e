// What each operation computes is compared with PyTorch in tests/python/test_jit_operations.py.

#include "tensors.hpp"

namespace wootz::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(Tensor, RunsAtOnceOutsideATrace) {
  const Tensor sum = counting({2, 3}) + Tensor::of({3}, {10, 20, 30});
  EXPECT_FALSE(is_tracing());
  EXPECT_THAT(shape_of(sum), ElementsAre(2, 3));
  EXPECT_EQ(floats(sum), (Floats{10, 21, 32, 13, 24, 35}));
}

TEST(Tensor, ViewsShareMemoryAndRunNothing) {
  const CacheCounter counter;
  const Tensor x = counting({3, 4});
  EXPECT_EQ(floats(x.transpose().select(0, -1)), (Floats{3, 7, 11}));
  EXPECT_EQ(floats(x.slice(1, 1, 100, 2).flip(0)), (Floats{9, 11, 5, 7, 1, 3}));
  EXPECT_EQ(floats(x.reshape({2, -1, 2}).permute({2, 0, 1}).select(0, 1)), (Floats{1, 3, 5, 7, 9, 11}));
  EXPECT_EQ(floats(x.select(1, 0).unsqueeze(-1).broadcast_to({1, 3, 2}).squeeze(0)),
            (Floats{0, 0, 4, 4, 8, 8}));
  EXPECT_EQ(x.slice(0, 3, 1).element_count(), 0);
  *x.select(0, 1).select(0, 2).data<float>() = -1;
  EXPECT_EQ(floats(x)[6], -1);
  EXPECT_EQ(counter.hits() + counter.misses(), 0);
}

TEST(Tensor, WorksOnTheCallersMemory) {
  Floats memory = {1, 2, 3, 4, 5, 6};
  const Tensor column = Tensor::borrow(memory.data() + 1, {3}, {2});
  column *= 10;
  EXPECT_EQ(memory, (Floats{1, 20, 3, 40, 5, 60}));

  const Tensor fixed = Tensor::borrow(std::as_const(memory).data(), {6});
  EXPECT_THAT(error_message([&] { fixed.slice(0, 1) += 1; }), HasSubstr("read-only"));
  EXPECT_THAT(error_message([&] { column.broadcast_to({2, 3}) += 1; }), HasSubstr("share memory"));
  EXPECT_FALSE(is_tracing());
}

TEST(Tensor, KeepsAnOwnerAliveThroughItsViews) {
  auto memory = std::make_shared<Floats>(4, 7.0F);
  const std::weak_ptr<Floats> watcher = memory;
  Tensor view = Tensor::borrow(memory->data(), DType::f32, {4}, {}, memory).slice(0, 2);
  memory.reset();
  EXPECT_EQ(floats(view), (Floats{7, 7}));
  view = {};
  EXPECT_TRUE(watcher.expired());
}

TEST(Tensor, ReadsASourceBeforeOverwritingIt) {
  const Tensor x = counting({4}, 1);
  x.copy_from(x.flip(0));
  EXPECT_EQ(floats(x), (Floats{4, 3, 2, 1}));
  x.slice(0, 1) += x.slice(0, 0, -1);
  EXPECT_EQ(floats(x), (Floats{4, 7, 5, 3}));
}

TEST(Tensor, HandlesNoElementsAndNoAxes) {
  EXPECT_EQ(floats(sum(Tensor::zeros({2, 0}), {1})), (Floats{0, 0}));
  EXPECT_THAT(shape_of(Tensor::zeros({0, 3}) * 2), ElementsAre(0, 3));
  EXPECT_EQ(Tensor::full({}, int64_t{1} << 60, DType::i64).item<int64_t>(), int64_t{1} << 60);
}

TEST(Tensor, ChoosesBetweenNumbersInTheirOwnKind) {
  const Tensor condition = Tensor::zeros({2}, DType::boolean);
  const TraceScope scope;
  EXPECT_EQ(where(condition, false, true).dtype(), DType::boolean);
  EXPECT_EQ(where(condition, true, 2).dtype(), DType::i64);
  EXPECT_EQ(where(condition, 1, 0.5).dtype(), DType::f32);
}

TEST(Tensor, NamesTheLineAndBothTypesOfAMismatch) {
  const Tensor a = Tensor::zeros({2, 3});
  const Tensor b = Tensor::zeros({4});
  const Tensor integers = Tensor::zeros({2, 3}, DType::i32);
  const auto at = [](int line) { return HasSubstr("tensor_test.cpp:" + std::to_string(line) + ": "); };
  const auto both = AllOf(HasSubstr("float32[2, 3]"), HasSubstr("float32[4]"));
  EXPECT_THAT(error_message([&] { a + b; }), AllOf(at(__LINE__), both));
  EXPECT_THAT(error_message([&] { matmul(a, b); }), AllOf(at(__LINE__), both));
  EXPECT_THAT(error_message([&] { layer_norm(a, b); }), AllOf(at(__LINE__), both));
  EXPECT_THAT(error_message([&] { b.copy_from(a); }), AllOf(at(__LINE__), both));
  EXPECT_THAT(error_message([&] { return a < integers; }), AllOf(at(__LINE__), HasSubstr("int32[2, 3]")));
}

TEST(Tensor, RefusesWhatItCannotDo) {
  const Tensor x = Tensor::zeros({2, 3});
  const Tensor bytes = Tensor::zeros({2}, DType::u8);
  const std::pair<std::function<void()>, const char*> cases[] = {
      {[] { Tensor::empty({-1}); }, "negative size"},
      {[] { Tensor::empty({int64_t{1} << 40, int64_t{1} << 40}); }, "too large"},
      {[] { Tensor::of({3}, {1, 2}); }, "2 values were given"},
      {[] { Tensor::borrow(static_cast<float*>(nullptr), {1}); }, "null pointer"},
      {[] { relu(Tensor()); }, "undefined"},
      {[&] { x.reshape({4, -1}); }, "cannot reshape float32[2, 3] to [4, -1]"},
      {[&] { x.permute({0, 0}); }, "not a permutation"},
      {[&] { x.select(1, 3); }, "position 3 is out of range"},
      {[&] { x.broadcast_to({3, 3}); }, "cannot broadcast"},
      {[&] { sum(x, {2}); }, "axis 2 is out of range for float32[2, 3]"},
      {[&] { amax(x.slice(0, 2), {0}); }, "empty"},
      {[&] { x.data<double>(); }, "cannot be read as float64"},
      {[&] { x.item<float>(); }, "exactly one element, but got float32[2, 3]"},
      {[&] { Tensor::borrow(x.data<float>(), {1}, {INT64_MIN}); }, "reach too far"},
      {[&] { pad(x, {INT64_MAX, 0}, {INT64_MAX, 0}); }, "pad of float32[2, 3]"},
      {[&] { max_pool2d(x, {.window = {0, 1}}); }, "max_pool2d of"},
      {[&] { avg_pool2d(x, {.window = {INT64_MAX, INT64_MAX}, .padding = {INT64_MAX / 2, INT64_MAX / 2}}); },
       "avg_pool2d of"},
      {[&] { conv2d(x.reshape({1, 1, 2, 3}), x.reshape({1, 1, 2, 3}), {}, {.groups = 0}); }, "conv2d of"},
      {[&] { pad(x, {0, -1}, {0, 0}); }, "crop with slice()"},
      {[&] { pad(bytes, {1}, {0}, 0.5); }, "cannot hold"},
      {[&] { pad(bytes, {1}, {0}, 256); }, "cannot hold"},
      {[&] { argmax(x.slice(0, 2), 0); }, "axis 0 is empty"},
      {[] { Tensor::full({}, UINT64_MAX, DType::i64); }, "18446744073709551615 does not fit int64"},
      {[&] { take(x, {}); }, "take of"},
      {[&] { batch_norm(x.select(0, 0), x, x); }, "batch_norm of"},
      {[&] { linear(x, x.select(0, 0)); }, "linear of"},
      {[&] { x & x; }, "not defined for float32"},
      {[&] { bytes * 0.5; }, "0.5 cannot be used as uint8"},
      {[&] { return bytes < 300; }, "300 does not fit uint8"},
      {[&] { bytes / bytes; }, "floor_divide"},
  };
  for (const auto& [action, message] : cases) EXPECT_THAT(error_message(action), HasSubstr(message));
  EXPECT_FALSE(is_tracing());
}

TEST(Tensor, NamesTheLineOfABadIndexEvenInSharedCode) {
  const Tensor table = counting({4, 2});
  EXPECT_EQ(floats(take(table, {Tensor::of<int64_t>({2}, {-1, 0})})), (Floats{6, 7, 0, 1}));
  const CacheCounter counter;
  const Tensor bad = Tensor::of<int64_t>({2}, {1, 4});
  const auto at = [](int line) {
    return HasSubstr(std::to_string(line) + ": take: index 4 is out of range");
  };
  EXPECT_THAT(error_message([&] { take(table, {bad}); }), at(__LINE__));
  EXPECT_THAT(error_message([&] { take(table, {bad}); }), at(__LINE__));
  EXPECT_EQ(counter.misses(), 1);
}

}  // namespace
}  // namespace wootz::test
