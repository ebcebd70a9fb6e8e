// How steps are shared among more threads than a test machine has.

#include "runtime/cpu/sharing.hpp"

#include <gmock/gmock.h>

#include "compiler/differential.hpp"
#include "compiler/ir/primitives/block_packing.hpp"
#include "compiler/ops/blocks.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/quantized.hpp"
#include "compiler/ops/shape.hpp"
#include "runtime/binding.hpp"
#include "runtime/cpu/thread_count.hpp"
#include "runtime/signature.hpp"
#include "support/error_message.hpp"
#include "support/oracle.hpp"

namespace wootz::test {
namespace {

using namespace ops;

Value convolved(Builder& b, const Size& side, int64_t channels, int64_t filters, int64_t groups) {
  const Value image = permute(input(b, {1, side, side, channels}), {0, 3, 1, 2});
  const Value weights = weight(b, {filters, channels / groups, 3, 3});
  return permute(conv2d(image, weights, {}, {.extent = {3, 3}, .padding = {1, 1}}, groups), {0, 2, 3, 1});
}

Value convolved_in_int8(Builder& b, const Size& side, int64_t channels, int64_t filters) {
  std::mt19937 random(1);
  const QuantizedWeights weights =
      pack_quantized(random_array(DType::i8, {filters, 9 * channels}, random), 1, Activations::floats);
  return quantized_conv(input(b, {1, side, side, channels}), b.constant("codes", weights.panels),
                        weights.layout, 128, {.extent = {3, 3}, .padding = {1, 1}});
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

// Runs the last step of a graph, which must write its one output, a thread's share at a time.
class Shares {
 public:
  Shares(const runtime::Model& model, size_t index, std::vector<Array> inputs)
      : entry_(model.program().entries[index]),
        inputs_(std::move(inputs)),
        binding_(model, entry_, {}, workspace_) {
    std::vector<TensorView> views;
    std::vector<void*> addresses;
    for (const Array& array : inputs_) {
      views.push_back(TensorView::of(array));
      addresses.push_back(array.bytes.mutable_data());
    }
    binding_.bind_shapes(views);
    output_ = Array::allocate(DType::f32, binding_.output_shapes()[0]);
    arena_ = Bytes::allocate(binding_.size(entry_.arena_bytes));
    workspace_.scratch = Bytes::allocate(binding_.scratch_bytes());
    binding_.bind_memory(addresses, std::array<void*, 1>{output_.bytes.mutable_data()},
                         arena_.mutable_data());
    binding_.bind_threads(1);
    for (size_t step = 0; step < entry_.steps.size(); ++step)
      binding_.launch(step).run({.end = binding_.launch(step).calls()});
    std::ranges::copy(output_.elements<uint32_t>(), std::back_inserter(whole_));
  }

  runtime::Sharing sharing(int threads) const { return {entry_.steps.back(), binding_.sizes(), threads}; }

  // How many results each thread writes. Each must be written once, with the bits that whole tasks give.
  std::vector<int64_t> count(int threads) {
    constexpr uint32_t unwritten = 0xffab'cdef;
    binding_.bind_threads(threads);
    const runtime::CpuLaunch& launch = binding_.launch(entry_.steps.size() - 1);
    const std::span<uint32_t> results = output_.mutable_elements<uint32_t>();
    std::vector<uint32_t> gathered(results.size(), unwritten);
    std::vector<int64_t> counts(threads);
    for (int thread = 0; thread < threads; ++thread) {
      std::ranges::fill(results, unwritten);
      launch.run(
          {.begin = launch.calls() * thread / threads, .end = launch.calls() * (thread + 1) / threads});
      for (size_t i = 0; i < results.size(); ++i) {
        if (results[i] == unwritten) continue;
        gathered[i] = results[i];
        ++counts[thread];
      }
    }
    EXPECT_EQ(std::reduce(counts.begin(), counts.end()), std::ssize(results));
    EXPECT_TRUE(gathered == whole_);
    return counts;
  }

 private:
  const runtime::Entry& entry_;
  std::vector<Array> inputs_;
  runtime::Workspace workspace_;
  runtime::Binding binding_;
  Array output_;
  Bytes arena_;
  std::vector<uint32_t> whole_;
};

double balance_of(const std::vector<int64_t>& counts) {
  return static_cast<double>(std::reduce(counts.begin(), counts.end())) / static_cast<double>(counts.size()) /
         static_cast<double>(std::ranges::max(counts));
}

TEST(Sharing, ThePartsOfADivisionAreAsEvenAsItsBalanceSays) {
  const Size n = Size::symbol("n", {1, 1000});
  const Module module = module_of({
      [&](Builder& b) { return linear(input(b, {n, n, 96}), weight(b, {144, 96}), {}); },
      [&](Builder& b) { return matmul(input(b, {n, 15, 80}), input(b, {n, 80, 112})); },
      [&](Builder& b) { return convolved(b, n, 240, 240, 240); },
      [&](Builder& b) { return convolved(b, n * 4, 16, 80, 1); },
      [&](Builder& b) { return convolved_in_int8(b, n, 128, 160); },
  });
  const runtime::Model model(compiler::compile(module).program);
  std::mt19937 random(1);
  for (size_t entry = 0; entry < module.entries.size(); ++entry) {
    const Graph& graph = module.entries[entry];
    // The depthwise kernel's strips, of 7 pixels, are then all as long.
    for (const int64_t size : {14, 21}) {
      Shares shares(model, entry, random_inputs(graph, {{"n", size}}, random));
      for (const int threads : {12, 48, 64}) {
        SCOPED_TRACE(fmt::format("{} at {} on {} threads", graph.name, size, threads));
        const runtime::Sharing sharing = shares.sharing(threads);
        EXPECT_GE(sharing.balance(), 0.9);
        // Whole tasks may have to be stolen to end evenly.
        EXPECT_GE(balance_of(shares.count(threads)), sharing.parts() > 1 ? sharing.balance() - 1e-9 : 0.8);
      }
    }
    for (int trial = 0; trial < 20; ++trial) {
      const auto size = static_cast<int64_t>(1 + random() % 15);
      const auto threads = static_cast<int>(2 + random() % 99);
      SCOPED_TRACE(fmt::format("{} at {} on {} threads", graph.name, size, threads));
      Shares(model, entry, random_inputs(graph, {{"n", size}}, random)).count(threads);
    }
  }
}

// One filter's huge weight, and a huge pixel, make some results of a tile cancel.
TEST(Sharing, WinogradRepairsTheSameResultsHoweverItsFiltersAreCut) {
  std::mt19937 random(1);
  const Array filters = random_array(DType::f32, {83, 16, 3, 3}, random);
  filters.mutable_elements<float>()[20 * 16 * 9] = 1e6F;
  const Module module = module_of({[&](Builder& b) {
    const Value image = permute(input(b, {1, 24, 24, 16}), {0, 3, 1, 2});
    return permute(
        conv2d(image, b.constant("filters", filters), {}, {.extent = {3, 3}, .padding = {1, 1}}, 1),
        {0, 2, 3, 1});
  }});
  const runtime::Model model(compiler::compile(module).program);
  const std::vector<Array> inputs = random_inputs(module.entries[0], {}, random);
  const std::span<float> pixels = inputs[0].mutable_elements<float>();
  for (size_t i = 0; i < pixels.size(); i += 16) pixels[i] = random() % 8 == 0 ? 1 : 0;
  pixels[5003] = 1e9F;
  Shares shares(model, 0, inputs);
  for (const int threads : {5, 64}) EXPECT_GT(balance_of(shares.count(threads)), 0.5);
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
      [](Builder& b) {
        const auto x = [&](int64_t heads) { return input(b, {1, heads, 150, 64}, DType::bf16); };
        return b.add(Attention{0.1F}, {x(4), x(2), x(2)}, {DType::f32, {1, 150, 4, 64}});
      },
      [](Builder& b) { return through_blocks(b, 1, 150, 2048); },
      [](Builder& b) { return through_blocks(b, 7, 2000, 256); },
      [](Builder& b) { return through_blocks(b, 150, 2000, 256); },
  });
  const auto model = std::make_shared<runtime::Model>(compiler::compile(module).program);
  const int usual = runtime::thread_count();
  for (size_t entry = 0; entry < module.entries.size(); ++entry) {
    const Graph& graph = module.entries[entry];
    EXPECT_GT(sharing_of(model->program().entries[entry], graph, 64).parts(), 1) << graph.name;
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
    EXPECT_EQ(sharing_of(program.entries[entry], graph, 2).parts(), 1) << graph.name;
    for (const int threads : {2, 16, 64})
      EXPECT_GE(sharing_of(program.entries[entry], graph, threads).balance(), 0.9)
          << graph.name << ", " << threads;
  }
}

}  // namespace
}  // namespace wootz::test
