// How steps are shared among more threads than a test machine has.

#include "runtime/cpu/sharing.hpp"

#include <gmock/gmock.h>

#include "compiler/differential.hpp"
#include "compiler/ir/primitives/block_packing.hpp"
#include "compiler/ops/blocks.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"
#include "runtime/cpu/thread_count.hpp"
#include "runtime/signature.hpp"
#include "support/error_message.hpp"
#include "support/oracle.hpp"

namespace wootz::test {
namespace {

using namespace ops;

Value convolved(Builder& b, int64_t side, int64_t channels, int64_t filters, int64_t groups) {
  const Value image = permute(input(b, {1, side, side, channels}), {0, 3, 1, 2});
  const Value weights = weight(b, {filters, channels / groups, 3, 3});
  return permute(conv2d(image, weights, {}, {.extent = {3, 3}, .padding = {1, 1}}, groups), {0, 2, 3, 1});
}

Value attended(Builder& b, int64_t heads, int64_t tokens, bool causal) {
  const auto x = [&] { return input(b, {1, heads, tokens, 64}); };
  return attention(x(), x(), x(), causal ? OptionalValue() : input(b, {tokens, tokens}, DType::boolean), 0.1,
                   causal);
}

Value through_blocks(Builder& b, int64_t rows, int64_t outputs, int64_t depth) {
  constexpr BlockFormat format{BlockFormat::Code::integer, 4, 8};
  std::mt19937 random(1);
  const int64_t panels = (outputs + panel_width - 1) / panel_width;
  // Small bytes, so that every scale is finite.
  const Array bytes = random_array(DType::u8, {1, panels, panel_bytes(format, depth)}, random);
  return block_linear(input(b, {rows, depth}), {b.constant("blocks", bytes), format, outputs, depth});
}

Module module_of(const std::vector<std::function<Value(Builder&)>>& builds) {
  Module module;
  for (const auto& build : builds) {
    Builder b;
    b.output("y", build(b));
    module.entries.push_back(std::move(b).finish());
    module.entries.back().name = fmt::format("case {}", module.entries.size());
  }
  return module;
}

// Of the step that multiplies.
runtime::Sharing sharing_of(const runtime::Entry& entry, const Graph& graph, int threads) {
  std::mt19937 random(1);
  const std::vector<Array> inputs = random_inputs(graph, {}, random);
  std::vector<TensorView> views;
  for (const Array& array : inputs) views.push_back(TensorView::of(array));
  std::vector<int64_t> sizes(entry.sizes.size());
  runtime::evaluate_sizes(entry, views, sizes);
  const auto flops = [&](const runtime::Step& step) { return sizes[step.flops]; };
  return {*std::ranges::max_element(entry.steps, {}, flops), sizes, threads};
}

TEST(Sharing, ResultsHaveTheSameBitsHoweverTasksAreCut) {
  const Module module = module_of({
      [](Builder& b) { return relu(linear(input(b, {77, 900}), weight(b, {83, 900}), weight(b, {83}))); },
      [](Builder& b) { return linear(input(b, {1, 900}), weight(b, {101, 900}), {}); },
      [](Builder& b) { return convolved(b, 13, 9, 70, 1); },
      [](Builder& b) { return convolved(b, 21, 67, 70, 1); },
      [](Builder& b) { return convolved(b, 21, 37, 37, 37); },
      [](Builder& b) { return attended(b, 1, 301, true); },
      [](Builder& b) { return attended(b, 3, 107, false); },
      [](Builder& b) { return through_blocks(b, 1, 150, 2048); },
      [](Builder& b) { return through_blocks(b, 7, 2000, 256); },
      [](Builder& b) { return through_blocks(b, 150, 2000, 256); },
  });
  const auto model = std::make_shared<runtime::Model>(compiler::compile(module).program);
  const int usual = runtime::thread_count();
  for (size_t entry = 0; entry < module.entries.size(); ++entry) {
    const Graph& graph = module.entries[entry];
    EXPECT_GT(sharing_of(model->program().entries[entry], graph, 64).parts_per_task(), 1) << graph.name;
    const auto bits_with = [&](int threads) {
      runtime::set_thread_count(threads);
      std::mt19937 random(1);
      return std::string(
          runtime::Context(model).run(entry, random_inputs(graph, {}, random))[0].bytes.text());
    };
    const std::string alone = bits_with(1);
    for (const int threads : {2, 7, 64})
      EXPECT_TRUE(bits_with(threads) == alone) << graph.name << ", " << threads;
  }
  runtime::set_thread_count(usual);
}

TEST(Sharing, AFailedCheckIsTheSameOnAnyNumberOfThreads) {
  const Module module = module_of({[](Builder& b) {
    const Value table = weight(b, {4});
    const Value sums = matmul(input(b, {12, 512}), weight(b, {512, 64}));
    return sums + gather(table, select_by_index(table, 0, {input(b, {12, 64}, DType::i64)}, false));
  }});
  std::mt19937 random(1);
  std::vector<Array> inputs = random_inputs(module.entries[0], {}, random);
  const std::span<int64_t> indices = inputs[1].mutable_elements<int64_t>();
  std::ranges::fill(indices, 0);
  indices[63] = 100;
  indices[indices.size() - 64] = 200;
  runtime::Context context(std::make_shared<runtime::Model>(compiler::compile(module).program));
  const int usual = runtime::thread_count();
  for (const int threads : {1, 4}) {
    runtime::set_thread_count(threads);
    EXPECT_THAT(error_message([&] { context.run(0, inputs); }), testing::HasSubstr("100")) << threads;
  }
  runtime::set_thread_count(usual);
}

TEST(Sharing, LayersOfCommonSizesKeepManyThreadsBusyAndAreWholeForTwo) {
  const Module module = module_of({
      [](Builder& b) { return linear(input(b, {128, 768}), weight(b, {768, 768}), {}); },
      [](Builder& b) { return linear(input(b, {1, 1024}), weight(b, {1024, 1024}), {}); },
      [](Builder& b) { return convolved(b, 7, 256, 512, 1); },
      [](Builder& b) { return convolved(b, 14, 256, 256, 1); },
      [](Builder& b) { return attended(b, 16, 128, false); },
      [](Builder& b) { return through_blocks(b, 1, 2048, 2048); },
  });
  const runtime::Program program = compiler::compile(module, {.source_only = true}).program;
  for (size_t entry = 0; entry < module.entries.size(); ++entry) {
    const Graph& graph = module.entries[entry];
    EXPECT_EQ(sharing_of(program.entries[entry], graph, 2).parts_per_task(), 1) << graph.name;
    for (const int threads : {2, 16, 64})
      EXPECT_GE(sharing_of(program.entries[entry], graph, threads).balance(), 0.9)
          << graph.name << ", " << threads;
  }
}

}  // namespace
}  // namespace wootz::test
