#include "frontends/trace/cache.hpp"

#include <random>

#include "tensors.hpp"

namespace wootz::test {
namespace {

using testing::HasSubstr;

std::string last_reason() { return trace_cache::recent_misses().back().reason; }

TEST(TraceCache, TakesNumbersAtRunTime) {
  const CacheCounter counter;
  const auto f = jit([](const Tensor& x, double scale) { return rms_norm(x, {}, scale) * scale; });
  for (const double scale : {0.0, 1.0, 12.0, 0.25}) {
    EXPECT_NEAR(floats(f(Tensor::full({8}, 2), scale))[0], 2 / std::sqrt(4 + scale) * scale, 1e-5);
  }
  EXPECT_EQ(counter.misses(), 1);
}

TEST(TraceCache, MakesChangingSizesSymbolic) {
  const CacheCounter counter;
  const auto f = jit([](const Tensor& x) {
    const int64_t half = x.size(-1) / 2;
    return (x.slice(-1, 0, half) - x.slice(-1, half)).reshape({-1}) * 2;
  });
  std::mt19937 random(1);
  for (int64_t call = 0; call < 50; ++call) {
    const int64_t rows = call < 3 ? 2 + call * call : 2 + static_cast<int64_t>(random() % 40);
    const int64_t half = call < 3 ? 7 + 4 * call : 2 + static_cast<int64_t>(random() % 40);
    EXPECT_EQ(floats(f(counting({rows, 2 * half}))), Floats(rows * half, -2.0F * half))
        << rows << " " << half;
  }
  EXPECT_EQ(counter.misses(), 3);
  EXPECT_THAT(last_reason(),
              HasSubstr("was [3, 22] and is now [6, 30]; the sizes that have changed are symbolic"));

  const Tensor x = counting({9, 10});
  begin_trace();
  const Tensor y = f(x);
  EXPECT_EQ(end_trace().launch_count(), 1);
}

TEST(TraceCache, MakesAChangingPositionSymbolic) {
  const CacheCounter counter;
  const Tensor history = Tensor::zeros({40, 3});
  const auto append = jit([&](int64_t position) {
    history.select(0, position).copy_from(position);
    return sum(history.slice(0, 0, position + 1));
  });
  for (int64_t i = 2; i < 40; ++i) EXPECT_EQ(append(i).item<float>(), 3 * (i * (i + 1) / 2 - 1));
  EXPECT_EQ(counter.misses(), 3);
}

TEST(TraceCache, DoesNotUseSymbolicCodeWhereASizeWouldBroadcast) {
  const auto f = jit([](const Tensor& x, const Tensor& y) { return max_pool2d(x, {.window = {1, 2}}) + y; });
  const auto check = [&](int64_t width, int64_t other) {
    EXPECT_EQ(floats(f(Tensor::full({1, width}, 1), Tensor::full({1, other}, 2))), Floats(other, 3)) << width;
  };
  for (const int64_t width : {8, 11, 21, 13}) check(width, width / 2);
  check(3, 5);
}

TEST(TraceCache, KeepsSizesFixedThatAnOperationNeedsSo) {
  const CacheCounter counter;
  for (const int64_t window : {2, 3, 4}) {
    const Tensor y = conv2d(Tensor::full({1, 1, 1, 4}, 1), Tensor::full({1, 1, 1, window}, 1));
    EXPECT_EQ(floats(y), Floats(5 - window, window));
  }
  EXPECT_THAT(last_reason(), HasSubstr("need these sizes fixed"));

  for (int64_t width = 5; width < 20; ++width) {
    const Tensor y = conv2d(Tensor::full({1, 1, 1, width}, 1), Tensor::full({1, 1, 1, 2}, 1));
    EXPECT_EQ(floats(y), Floats(width - 1, 2));
  }
  EXPECT_EQ(counter.misses(), 5);
}

TEST(TraceCache, SaysWhyItCompiled) {
  const CacheCounter counter;
  const auto f = jit([](const Tensor& x, bool negates) {
    const Tensor y = abs(x);
    return negates ? -y : y * y;
  });
  const int line = __LINE__ - 3;
  f(counting({2, 2}), false);
  EXPECT_EQ(last_reason(), "the cache has no trace like it");
  EXPECT_THAT(trace_cache::recent_misses().back().place, HasSubstr("cache_test.cpp:" + std::to_string(line)));
  f(Tensor::zeros({2, 2}, DType::f64), false);
  EXPECT_THAT(last_reason(), HasSubstr("was float32 and is now float64"));
  f(counting({2, 2}), true);
  EXPECT_THAT(last_reason(), HasSubstr("stands where there was mul"));
  f(counting({2, 2}).transpose(), true);
  EXPECT_THAT(last_reason(), HasSubstr("is now strided"));
}

TEST(TraceCache, EvictsWhatIsNotInUseAndGoesOnCaching) {
  const CacheCounter counter;
  trace_cache::set_capacity(3);
  const auto with_rank = [](size_t rank) { return floats(-Tensor::full(std::vector<int64_t>(rank, 1), 1)); };
  for (size_t rank = 2; rank < 12; ++rank) {
    with_rank(1);
    with_rank(rank);
  }
  EXPECT_EQ(counter.misses(), 11);
  EXPECT_EQ(counter.hits(), 9);
  EXPECT_EQ(counter.evictions(), 8);
  EXPECT_EQ(trace_cache::stats().entries, 3);
  EXPECT_EQ(with_rank(2), Floats{-1});
  EXPECT_THAT(last_reason(), HasSubstr("evicted"));
  EXPECT_THAT(error_message([] { trace_cache::set_capacity(0); }), HasSubstr("at least 1"));
  trace_cache::set_capacity(256);
}

TEST(TraceCache, IsRightWhenAllHashesAreEqual) {
  const CacheCounter counter;
  trace::Cache::instance().mask_hashes(0);
  const Tensor x = counting({2, 2});
  const Tensor y = counting({2, 2}, 10);
  const Tensor integers = Tensor::of<int32_t>({2, 2}, {0, 1, 2, 3});
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(floats(x + y), (Floats{10, 12, 14, 16}));
    EXPECT_EQ(floats(x - y), Floats(4, -10));
    EXPECT_EQ(floats(x + x), (Floats{0, 2, 4, 6}));
    EXPECT_EQ(floats(x + y.transpose()), (Floats{10, 13, 13, 16}));
    EXPECT_EQ(floats(x + y.flip(1)), (Floats{11, 11, 15, 15}));
    EXPECT_EQ(floats(sum(x, {0})), (Floats{2, 4}));
    EXPECT_EQ(floats(sum(x, {1})), (Floats{1, 5}));
    EXPECT_EQ((integers + integers).to_vector<int32_t>(), (std::vector{0, 2, 4, 6}));
  }
  EXPECT_EQ(counter.misses(), 8);
  EXPECT_EQ(counter.hits(), 8);
  trace_cache::clear();
  trace::Cache::instance().mask_hashes(UINT64_MAX);
}

// Whatever it guesses, a pattern must give back exactly the sizes that it matches.
TEST(SizePattern, MatchesOnlyWhatItsSymbolsReproduce) {
  std::mt19937 random(7);
  const auto draw = [&](bool follows_rules) {
    const auto size = [&] { return 2 + static_cast<int64_t>(random() % 6); };
    const int64_t a = size();
    const int64_t b = size();
    std::vector<int64_t> sizes = {a, 64, b, a * b, -3 * a, a + b, 2 * b + 1, 1, a};
    if (!follows_rules) sizes[random() % sizes.size()] = size() - 3;
    return sizes;
  };
  int matched = 0;
  for (int trial = 0; trial < 300; ++trial) {
    std::vector<std::vector<int64_t>> examples(1 + trial % 6);
    for (auto& example : examples) example = draw(true);
    const trace::SizePattern pattern({examples.begin(), examples.end()});
    for (const auto& example : examples) EXPECT_TRUE(pattern.matches(example));

    const std::vector<int64_t> sizes = draw(trial % 5 != 0);
    if (!pattern.matches(sizes)) continue;
    ++matched;
    std::vector<ir::Binding> bindings;
    for (const size_t position : pattern.symbol_positions())
      bindings.push_back({trace::SizePattern::symbol_name(bindings.size()), std::abs(sizes[position])});
    for (size_t i = 0; i < sizes.size(); ++i)
      EXPECT_EQ(evaluate(pattern.sizes()[i], bindings), sizes[i]) << trial;
  }
  EXPECT_GT(matched, 100);
}

}  // namespace
}  // namespace wootz::test
