#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <set>
#include <thread>

#include "base/file.hpp"
#include "runtime/context.hpp"
#include "runtime/package/package.hpp"
#include "support/scratch_folder.hpp"
#include "tensors.hpp"

namespace wootz::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Trace, FusesAndReplays) {
  const CacheCounter counter;
  const Tensor a = counting({17}, -8);
  const Tensor b = Tensor::full({17}, 2);
  const auto record = [&](Tensor& y) {
    begin_trace();
    y = silu(a) * b + 1;
    return end_trace();
  };
  Tensor y;
  TraceHandle handle = record(y);
  EXPECT_EQ(handle.node_count(), 3);
  EXPECT_EQ(handle.launch_count(), 1);
  EXPECT_EQ(handle.fusion_name(), "silu_mul_add");
  EXPECT_EQ(handle.device(), Device::cpu);
  EXPECT_FALSE(handle.is_cache_hit());
  EXPECT_GT(handle.compile_us(), 0);
  EXPECT_GT(handle.last_duration_us(), 0);
  EXPECT_EQ(handle.inputs().size(), 2U);
  for (int i = 0; i < 17; ++i) EXPECT_NEAR(floats(y)[i], (i - 8) / (1 + std::exp(8.0 - i)) * 2 + 1, 1e-5);

  std::fill_n(b.data<float>(), 17, 0);
  handle.execute();
  EXPECT_EQ(floats(y), Floats(17, 1));

  const TraceHandle again = record(y);
  EXPECT_TRUE(again.is_cache_hit());
  EXPECT_EQ(again.compile_us(), 0);
  EXPECT_EQ(again.signature_hash(), handle.signature_hash());
}

TEST(Trace, HeldIntermediatesAndTheirViewsKeepTheirValues) {
  const Tensor x = counting({2, 2});
  const TraceScope scope;
  const Tensor doubled = x * 2;
  const Tensor before = doubled.clone();
  const Tensor row = doubled.select(0, 1);
  row += 100;
  const Tensor column = (doubled + 1).transpose().select(0, 0);
  const TraceHandle handle = end_trace();
  EXPECT_EQ(handle.outputs().size(), 3U);
  EXPECT_EQ(floats(before), (Floats{0, 2, 4, 6}));
  EXPECT_EQ(floats(doubled), (Floats{0, 2, 104, 106}));
  EXPECT_EQ(floats(column), (Floats{1, 105}));
  EXPECT_EQ(row.data<float>(), doubled.data<float>() + 2);
}

TEST(Trace, UpdatesInPlaceOnEachRun) {
  const Tensor total = Tensor::zeros({3});
  const Tensor step = counting({3}, 1);
  begin_trace();
  const Tensor fresh = Tensor::zeros({3});
  fresh += step;
  total += fresh;
  TraceHandle handle = end_trace();
  handle.execute();
  handle.execute();
  EXPECT_EQ(floats(total), (Floats{3, 6, 9}));
  EXPECT_EQ(floats(fresh), (Floats{1, 2, 3}));
}

TEST(Trace, AliasingIsPartOfTheSignature) {
  const auto f = jit([](const Tensor& a, const Tensor& b) {
    a += 1;
    return b * 10;
  });
  Floats memory = {0, 0, 0, 0, 0, 0, 0, 0};
  const auto from = [&](int start) { return Tensor::borrow(memory.data() + start, {4}); };
  EXPECT_EQ(floats(f(from(0), from(4))), (Floats{0, 0, 0, 0}));
  EXPECT_EQ(floats(f(from(0), from(0))), (Floats{20, 20, 20, 20}));
  EXPECT_EQ(floats(f(from(3), from(1))), (Floats{20, 20, 30, 10}));
  EXPECT_EQ(memory, (Floats{2, 2, 2, 3, 1, 1, 1, 0}));

  begin_trace();
  from(0) += Tensor::borrow(memory.data(), DType::i32, {4}).to(DType::f32);
  EXPECT_THAT(error_message([] { end_trace(); }), HasSubstr("share memory that is updated in place"));
}

// Another thread may own what lies between them.
TEST(Trace, WritesOnlyTheElementsThatItUpdates) {
  const int64_t page = sysconf(_SC_PAGESIZE);
  const int64_t row = page / int64_t{sizeof(float)};
  void* const pages = mmap(nullptr, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(pages, MAP_FAILED);
  auto* const memory = static_cast<float*>(pages);
  ASSERT_EQ(mprotect(memory + row, page, PROT_READ), 0);
  const Tensor column = Tensor::borrow(memory, {2}, {2 * row});
  const auto post_increment = jit([](const Tensor& x) {
    Tensor old = x.clone();
    x += 1;
    return old;
  });
  EXPECT_EQ(floats(post_increment(column)), (Floats{0, 0}));
  EXPECT_EQ(floats(column), (Floats{1, 1}));
  munmap(pages, 3 * page);
}

TEST(Trace, MayHaveNoOperations) {
  const Tensor x = counting({2});
  EXPECT_EQ(floats(jit([](const Tensor& t) { return t.flip(0); })(x)), (Floats{1, 0}));
  begin_trace();
  TraceHandle handle = end_trace();
  handle.execute();
  EXPECT_EQ(handle.launch_count(), 0);
}

TEST(Trace, OfAnyLengthCompiles) {
  std::vector<Tensor> parts;
  for (int i = 0; i < 40; ++i) parts.push_back(Tensor::full({2, 2}, i));
  begin_trace();
  Tensor x = parts[0];
  for (int i = 0; i < 2000; ++i) x = x + parts[i % 40];
  x = matmul(x, parts[1]);
  const TraceHandle handle = end_trace();
  EXPECT_EQ(handle.inputs().size(), 40U);
  EXPECT_GT(handle.launch_count(), 2);
  EXPECT_EQ(floats(x), Floats(4, 2 * 50 * 780));
}

TEST(TraceHandle, KeepsItsTensorsAndCodeAlive) {
  TraceHandle handle;
  {
    const Tensor x = counting({5});
    begin_trace();
    const Tensor y = x * x;
    handle = end_trace();
  }
  trace_cache::clear();
  const Tensor reuses_memory = Tensor::full({5}, -1);
  handle.inputs()[0].data<float>()[0] = 9;
  handle.execute();
  EXPECT_EQ(floats(handle.outputs()[0]), (Floats{81, 1, 4, 9, 16}));
}

TEST(TraceHandle, RebindsInputsWithTheirViewsAndOutputs) {
  const Tensor x = counting({4});
  begin_trace();
  const Tensor y = x.flip(0) + x.select(0, 1);
  TraceHandle handle = end_trace();
  EXPECT_EQ(floats(y), (Floats{4, 3, 2, 1}));

  handle.rebind({{x, y}, {y, x}});
  handle.execute();
  EXPECT_EQ(floats(x), (Floats{4, 5, 6, 7}));

  EXPECT_THAT(error_message([&] { handle.rebind({{y, counting({5})}}); }), HasSubstr("float32[5]"));
  EXPECT_THAT(error_message([&] { handle.rebind({{counting({4}), y}}); }), HasSubstr("not among"));
  EXPECT_THAT(error_message([&] { handle.rebind({{x, y}}); }), HasSubstr("would share memory"));
  Floats theirs(4);
  handle.rebind({{x, Tensor::borrow(theirs.data(), {4})}});
  handle.execute();
  EXPECT_EQ(theirs, (Floats{4, 5, 6, 7}));
}

TEST(TraceHandle, ChangesCodeWhenRebindingMakesInputsOverlap) {
  const Tensor a = Tensor::zeros({3});
  const Tensor b = Tensor::zeros({3});
  begin_trace();
  a += 1;
  const Tensor seen = b * 10;
  TraceHandle handle = end_trace();
  const uint64_t apart = handle.signature_hash();
  handle.rebind({{b, a}});
  handle.execute();
  EXPECT_EQ(floats(seen), Floats(3, 20));
  EXPECT_NE(handle.signature_hash(), apart);
}

TEST(Trace, MisuseIsAClearError) {
  const Tensor x = counting({3});
  EXPECT_THAT(error_message([] { end_trace(); }), HasSubstr("no trace to end"));
  EXPECT_THAT(error_message([] { TraceHandle().execute(); }), HasSubstr("empty"));

  begin_trace();
  const std::string begun = "trace_test.cpp:" + std::to_string(__LINE__ - 1);
  EXPECT_THAT(error_message([] { begin_trace(); }), HasSubstr("this thread began one at "));
  EXPECT_THAT(error_message([] { const TraceScope scope; }), HasSubstr(begun));
  const Tensor y = x + 1;
  EXPECT_THAT(error_message([&] { floats(y); }), HasSubstr("yet to compute"));
  EXPECT_EQ(floats(x)[1], 1);
  x += 1;
  EXPECT_THAT(error_message([&] { floats(x.slice(0, 1)); }), HasSubstr("yet to compute"));
  std::thread([&] {
    EXPECT_FALSE(is_tracing());
    EXPECT_THAT(error_message([&] { y * 2; }), HasSubstr("another thread's trace"));
  }).join();

  abort_trace();
  EXPECT_THAT(error_message([&] { y * 2; }), HasSubstr("aborted"));
  EXPECT_THAT(error_message([&] { floats(y); }), HasSubstr("aborted"));
  EXPECT_EQ(floats(x), (Floats{0, 1, 2}));
}

TEST(Trace, IsDiscardedWhenAnExceptionPasses) {
  const Tensor x = counting({3});
  const auto f = jit([](const Tensor& t) {
    t += 1;
    return t + Tensor::zeros({2});
  });
  EXPECT_THAT(error_message([&] { f(x); }), HasSubstr("do not broadcast"));
  EXPECT_FALSE(is_tracing());
  EXPECT_EQ(floats(x), (Floats{0, 1, 2}));

  const Tensor zero = Tensor::zeros({1}, DType::i32);
  begin_trace();
  const Tensor failed = floor_divide(zero, zero);
  EXPECT_THAT(error_message([] { end_trace(); }), HasSubstr("division by zero"));
  EXPECT_FALSE(is_tracing());
  EXPECT_THAT(error_message([&] { failed.item<int32_t>(); }), HasSubstr("failed"));
}

TEST(Jit, NestsAndFollowsWhatItCaptures) {
  const CacheCounter counter;
  float gain = 2;
  Tensor bias = Tensor::full({3}, 1);
  const auto inner = jit([&](const Tensor& x) { return x * gain; });
  const auto outer = jit([&](const Tensor& x) { return std::pair(inner(x) + bias, 7); });
  EXPECT_EQ(floats(outer(counting({3})).first), (Floats{1, 3, 5}));
  gain = -1;
  bias = Tensor::full({3}, 5);
  EXPECT_EQ(floats(outer(counting({3})).first), (Floats{5, 4, 3}));
  EXPECT_EQ(counter.misses(), 1);
  EXPECT_EQ(counter.hits(), 1);
}

TEST(Jit, DumpsEachVariantOnceEvenFromTheCache) {
  const ScratchFolder folder;
  const auto body = [](const Tensor& x) { return relu(x) - 1; };
  jit(body)(counting({3}));
  const auto f = jit(body, {KeepIntermediate::pipeline, folder.path()});
  for (const int64_t size : {3, 3, 4, 3}) f(counting({size}));
  EXPECT_EQ(folder.names().size(), 2U);

  begin_trace();
  const Tensor y = body(counting({3}));
  const TraceHandle handle = end_trace({KeepIntermediate::pass, folder.path()});
  const std::set<std::filesystem::path> files(std::filesystem::directory_iterator(handle.dump_folder()), {});
  EXPECT_THAT(std::string(read_file(*files.begin()).text()), HasSubstr("trace_test.cpp"));
}

TEST(Jit, SavesAPackageWithWeightsAndState) {
  const ScratchFolder folder;
  const Tensor weight = counting({2, 3});
  const Tensor calls = Tensor::zeros({1});
  const auto f = jit([&](const Tensor& x, float gain, const std::vector<Tensor>& /*unused*/) {
    calls += 1;
    return std::tuple(linear(x, weight) * gain, std::vector{calls, x.transpose()});
  });
  f.save(folder / "f.wootz", counting({3, 1}).transpose(), 2.0F, std::vector{weight});
  EXPECT_EQ(calls.item<float>(), 0);

  runtime::Context context(
      std::make_shared<runtime::Model>(runtime::read_package(read_file(folder / "f.wootz"))));
  Floats x = {1, 1, 1};
  const std::vector<Array> inputs = {{DType::f32, {1, 3}, {nullptr, x.data(), 12}},
                                     Array::allocate(DType::f32, {2, 3})};
  context.run(0, inputs);
  const std::vector<Array> outputs = context.run(0, inputs);
  const auto elements = [&](size_t i) {
    return Floats(outputs[i].elements<float>().begin(), outputs[i].elements<float>().end());
  };
  EXPECT_EQ(elements(0), (Floats{6, 24}));
  EXPECT_EQ(elements(1), (Floats{2}));
  EXPECT_THAT(outputs[2].shape, ElementsAre(3, 1));
}

}  // namespace
}  // namespace wootz::test
