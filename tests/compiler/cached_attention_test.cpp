#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "compiler/differential.hpp"
#include "compiler/ops/kv_cache.hpp"
#include "runtime/context.hpp"
#include "runtime/cpu/thread_count.hpp"
#include "support/oracle.hpp"

namespace wootz::test {
namespace {

using namespace ops;

struct Layer {
  int64_t kv_heads = 1;
  int64_t group = 1;
  int64_t depth = 1;
  CacheShape cache;
  bool has_sinks = false;
};

// Between them: every remainder of the tile of heads, ragged depths, one part and several, and rings.
constexpr Layer layers[] = {{3, 3, 64, {DType::f16, 400, 400}},
                            {8, 1, 19, {DType::f32, 150, 293}, true},
                            {1, 6, 76, {DType::f16, 7, 149}},
                            {2, 8, 512, {DType::f16, 21, 170}}};
constexpr int64_t most_tokens = 131;

Graph graph_of(const Layer& layer, const std::string& name, const Size& tokens) {
  Builder b;
  const Value q = input(b, {tokens, layer.kv_heads * layer.group, layer.depth});
  const Value k = input(b, {tokens, layer.kv_heads, layer.depth});
  const Value v = input(b, {tokens, layer.kv_heads, layer.depth});
  const Value written = input(b, {tokens}, DType::i64);
  const Value read = input(b, {tokens}, DType::i64);
  const KvCache cache = append_to_cache(name, layer.cache, k, v, written);
  const auto sinks = layer.has_sinks ? std::optional(input(b, {q.extent(1)})) : std::nullopt;
  b.output("y", cached_attention(q, cache, read, 4 / std::sqrt(layer.depth), sinks));
  Graph graph = std::move(b).finish();
  graph.name = fmt::format("{}_{}", name, tokens.is_static() ? "decode" : "prefill");
  return graph;
}

// Entry 2i decodes with layer i, and entry 2i + 1 prefills.
const Module& module() {
  static const Module built = [] {
    Module all;
    for (size_t i = 0; i < std::size(layers); ++i) {
      for (const Size& tokens : {Size(1), Size::symbol("n", {1, most_tokens})})
        all.entries.push_back(graph_of(layers[i], fmt::format("layer{}", i), tokens));
    }
    return all;
  }();
  return built;
}

const std::vector<Variant>& variants() {
  static const std::vector<Variant> compiled = all_variants_of(module());
  return compiled;
}

using Positions = std::vector<int64_t>;

Positions run_of(int64_t first, int64_t count) {
  Positions positions;
  for (int64_t i = 0; i < count; ++i) positions.push_back(first + i);
  return positions;
}

struct Call {
  size_t entry = 0;
  std::vector<Array> inputs;
};

Call call_of(size_t layer, const Positions& written, const Positions& read, std::mt19937& random) {
  const size_t entry = 2 * layer + (read.size() > 1 ? 1 : 0);
  Call call = {entry, random_inputs(module().entries[entry], {{"n", std::ssize(read)}}, random)};
  std::ranges::copy(written, call.inputs[3].mutable_elements<int64_t>().begin());
  std::ranges::copy(read, call.inputs[4].mutable_elements<int64_t>().begin());
  return call;
}

// Our slots start as NaN, as after a call that went wrong, and the interpreter's as zero.
void expect_as_interpreted(const std::vector<Call>& calls) {
  if (variants().empty()) return;
  StateValues state;
  std::vector<std::vector<Array>> expected;
  expected.reserve(calls.size());
  for (const Call& call : calls) {
    std::vector<Array> inputs = call.inputs;
    expected.push_back(interpret(module().entries[call.entry], inputs, state));
  }
  for (const auto& [name, model] : variants()) {
    runtime::Context context(model);
    const auto& states = model->program().states;
    for (size_t i = 0; i < states.size(); ++i)
      context.write_state(i, 0, std::vector(states[i].bytes(), std::byte{0xff}));
    for (size_t i = 0; i < calls.size(); ++i) {
      EXPECT_TRUE(agree(context.run(calls[i].entry, calls[i].inputs), expected[i]))
          << fmt::format("call {} of {} on {}", i, module().entries[calls[i].entry].name, name);
    }
  }
}

TEST(CachedAttention, FollowsASequenceThroughRewindsAndAroundTheRing) {
  constexpr std::pair<int64_t, int64_t> runs[] = {{0, 1},     {1, 1},   {2, 3},   {5, 1},    {6, 131},
                                                  {137, 1},   {100, 2}, {102, 1}, {103, 67}, {170, 1},
                                                  {171, 129}, {300, 1}, {290, 1}, {291, 17}, {0, 5}};
  std::mt19937 random(1);
  std::vector<Call> calls;
  for (size_t layer = 0; layer < std::size(layers); ++layer) {
    for (const auto& [first, count] : runs)
      calls.push_back(call_of(layer, run_of(first, count), run_of(first, count), random));
  }
  expect_as_interpreted(calls);
}

TEST(CachedAttention, ReadsOnlyWhatEachPositionSees) {
  std::mt19937 random(2);
  std::vector<Call> calls;
  for (size_t layer = 0; layer < std::size(layers); ++layer) {
    const auto add = [&](int64_t first, const Positions& read) {
      calls.push_back(call_of(layer, run_of(first, std::ssize(read)), read, random));
    };
    add(0, {3, 0, 1, -1, 0, -2, 6, INT64_MIN});
    for (int64_t first = 0; first < layers[layer].cache.slots; first += most_tokens)
      add(first, Positions(most_tokens, -1));
    add(0, {INT64_MAX - 1, INT64_MAX, INT64_MIN, 0, 1000, 999});
    for (const int64_t position : {INT64_MIN, int64_t{-1}, INT64_MAX}) add(0, {position});
  }
  expect_as_interpreted(calls);
}

// On a GPU: many splits of few keys, with a ragged share of the heads; few splits of many tiles; the heads of
// large models; and heads that are too deep for the kernel of one token.
TEST(CachedAttention, OneTokenSeesALongContext) {
  constexpr Layer long_layers[] = {{1, 11, 8, {DType::f16, 19000, 19001}}, {66, 1, 6, {DType::f16, 700, 720}},
                                   {8, 4, 128, {DType::f16, 130, 140}},    {8, 2, 256, {DType::f16, 70, 70}},
                                   {1, 8, 512, {DType::f32, 270, 280}},    {8, 1, 520, {DType::f16, 66, 70}}};
  Module all;
  for (const auto& [kv_heads, group, depth, cache, has_sinks] : long_layers) {
    Builder b;
    const Value position = input(b, {1}, DType::i64);
    const Value q = input(b, {1, kv_heads * group, depth});
    const auto rows = [&b, shape = Shape{kv_heads, cache.slots, depth}, dtype = cache.dtype] {
      return input(b, shape, dtype);
    };
    b.output("y", cached_attention(q, {rows(), rows(), cache.window}, position, 4 / std::sqrt(depth)));
    all.entries.push_back(std::move(b).finish());
    all.entries.back().name = fmt::format("depth{}", depth);
  }
  const std::vector<Variant> compiled = all_variants_of(all);
  std::mt19937 random(5);
  for (size_t entry = 0; entry < all.entries.size() && !compiled.empty(); ++entry) {
    std::vector<Array> inputs = random_inputs(all.entries[entry], {}, random);
    const CacheShape& cache = long_layers[entry].cache;
    for (const int64_t position : {int64_t{2}, cache.window / 2, cache.slots * 7 / 3}) {
      inputs[0].mutable_elements<int64_t>()[0] = position;
      StateValues state;
      const std::vector<Array> expected = interpret(all.entries[entry], inputs, state);
      for (const auto& [name, model] : compiled) {
        EXPECT_TRUE(agree(runtime::Context(model).run(entry, inputs), expected))
            << fmt::format("{} at {} on {}", all.entries[entry].name, position, name);
      }
    }
  }
}

TEST(CachedAttention, HasTheSameBitsAtEveryThreadCount) {
  const int usual = runtime::thread_count();
  const auto bits_with = [](int threads) {
    runtime::set_thread_count(threads);
    runtime::Context context(variants().front().model);
    std::mt19937 random(4);
    std::string bits;
    for (size_t layer = 0; layer < std::size(layers); ++layer) {
      for (const Positions& positions : {run_of(0, most_tokens), run_of(most_tokens, 1)}) {
        const Call call = call_of(layer, positions, positions, random);
        bits += context.run(call.entry, call.inputs)[0].bytes.text();
      }
    }
    return bits;
  };
  const std::string alone = bits_with(1);
  for (const int threads : {2, 5}) EXPECT_TRUE(bits_with(threads) == alone) << threads;
  runtime::set_thread_count(usual);
}

TEST(CachedAttention, RowsAreRoundedOnTheirWayIntoTheCache) {
  // The slots, two writes and the attention; and for parts or sinks, the shares and their sum.
  const std::vector<runtime::Entry>& entries = variants().front().model->program().entries;
  for (size_t layer = 0; layer < std::size(layers); ++layer) {
    const int for_sinks = layers[layer].has_sinks ? 2 : 0;
    EXPECT_EQ(entries[2 * layer].steps.size(), (layers[layer].kv_heads < 8 ? 6 : 4) + for_sinks) << layer;
    EXPECT_EQ(entries[2 * layer + 1].steps.size(), 4 + for_sinks) << layer;
  }
}

TEST(CachedAttention, ADecodeStepCopiesNoCache) {
  const runtime::Program& program = variants().front().model->program();
  runtime::Context context(variants().front().model);
  std::mt19937 random(3);
  for (size_t layer = 0; layer < std::size(layers); ++layer) {
    const Call call = call_of(layer, {5}, {5}, random);
    const runtime::Entry& entry = program.entries[call.entry];
    const auto is_cache = [&](uint32_t buffer) {
      return entry.buffers[buffer].space == runtime::Buffer::Space::state;
    };
    // Keys and values are each written by one step, and read in place by a third.
    std::vector<int64_t> caches_used;
    const auto& [kv_heads, group, depth, cache, has_sinks] = layers[layer];
    const int64_t cache_bytes = kv_heads * cache.slots * depth * byte_size(cache.dtype);
    context.observe_steps([&](const runtime::StepReport& step) {
      if (const int64_t used = std::ranges::count_if(entry.steps[step.step].buffers, is_cache))
        caches_used.push_back(used);
      EXPECT_LT(step.bytes, cache_bytes);
    });
    context.run(call.entry, call.inputs);
    EXPECT_EQ(caches_used, (std::vector<int64_t>{1, 1, 2})) << layer;
  }
}

}  // namespace
}  // namespace wootz::test
