#include <gmock/gmock.h>

#include "compiler/cpu/passes/passes.hpp"
#include "compiler/differential.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/pooling.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/passes/passes.hpp"
#include "support/oracle.hpp"

namespace wootz::test {
namespace {

using namespace ops;
using testing::ElementsAre;

constexpr Window plain = {.extent = {3, 3}, .padding = {1, 1}};

Graph layer(const Shape& image, int64_t filters, const Window& window = plain,
            bool has_constant_weights = true, DType dtype = DType::f32) {
  Builder b;
  const int64_t channels = image[1].value();
  const Value weights = has_constant_weights ? widen(weight(b, {filters, channels, 3, 3}, dtype))
                                             : input(b, {filters, channels, 3, 3});
  const Value sums = conv2d(input(b, image), weights, weight(b, {filters}), window, 1);
  b.output("y", relu(sums) + input(b, sums.shape()));
  return std::move(b).finish();
}

int64_t tile_of(const Graph& graph, compiler::Options options = {}) {
  options.source_only = true;
  const compiler::Compiled compiled = compiler::compile({{graph}}, options);
  for (const Node& node : compiled.lowering.module.entries[0].nodes) {
    if (const auto* conv = node.as<Conv>()) return conv->winograd;
  }
  return -1;
}

TEST(Winograd, KernelsAndInterpreterAgreeWithTheDirectForm) {
  const Size n = Size::symbol("n", {1, 1000});
  std::vector<Case> cases = {
      {layer({2, 19, n, 23}, 21), {1, 2, 3, 4, 5, 14}},
      {layer({1, 131, n + 2, 9}, 67, {.extent = {3, 3}, .padding = {0, 2}}), {1, 6}},
      {layer({n, 67, 11, 9}, 83), {1, 3}},
  };
  std::vector<int64_t> tiles;
  std::mt19937 random(1);
  for (Case& tested : cases) {
    tested.graph.name = fmt::format("layer {}", tiles.size());
    tiles.push_back(tile_of(tested.graph));
    std::vector<Array> inputs = random_inputs(tested.graph, {{"n", 3}}, random);
    StateValues state;
    const Graph merged = passes::merge_views(tested.graph).value_or(tested.graph);
    EXPECT_TRUE(agree(interpret(passes::cpu::winograd(merged).value_or(Graph()), inputs, state),
                      interpret(tested.graph, inputs, state)));
  }
  EXPECT_THAT(tiles, ElementsAre(4, 4, 2));
  cases.push_back({layer({1, 19, 30, 33}, 21, plain, true, DType::bf16)});
  EXPECT_EQ(tile_of(cases.back().graph), 4);
  add_case(cases, "without the plain filter", [](Builder& b) -> Values {
    const Conv conv{.window = plain, .winograd = 4};
    return {b.add(conv, {input(b, {1, 6, 7, 19}), weight(b, {1, 36 * 19, 21})}, {DType::f32, {1, 6, 7, 21}})};
  });
  expect_agreement_everywhere(cases);
}

TEST(Winograd, IsChosenWhereItPays) {
  EXPECT_EQ(tile_of(layer({1, 64, 56, 56}, 64)), 4);
  EXPECT_EQ(tile_of(layer({1, 256, 14, 14}, 256)), 2);
  EXPECT_EQ(tile_of(layer({1, 256, 7, 7}, 256)), 0) << "it would wait for its larger weights";
  EXPECT_EQ(tile_of(layer({1, 3, 56, 56}, 64)), 0) << "the transforms would outweigh the products";
  EXPECT_EQ(tile_of(layer({1, 64, 56, 56}, 64, {.extent = {3, 3}, .stride = {2, 2}})), 0);
  EXPECT_EQ(tile_of(layer({1, 64, 56, 56}, 64, plain, false)), 0) << "each call would transform the weights";
  EXPECT_EQ(tile_of(layer({1, 64, 56, 56}, 64), {.skipped_passes = {"winograd"}}), 0);
  EXPECT_EQ(tile_of(layer({1, 64, 56, 56}, 64), {.cuda_chips = {90}}), 4) << "a GPU has its own lowering";
}

TEST(Winograd, Transforms16BitFiltersInEachCallIfThatStillPays) {
  const auto narrow = [](const Shape& image) {
    return layer(image, image[1].value(), plain, true, DType::f16);
  };
  EXPECT_EQ(tile_of(narrow({1, 64, 56, 56})), 4);
  EXPECT_EQ(tile_of(narrow({1, 128, 12, 12})), 0);
  EXPECT_EQ(tile_of(narrow({16, 128, 12, 12})), 2);

  size_t bytes = 0;
  const runtime::Program program =
      compiler::compile({{narrow({1, 64, 56, 56})}}, {.source_only = true}).program;
  for (const Bytes& stored : program.weights) bytes += stored.size();
  EXPECT_LT(bytes, 1.05 * 64 * 64 * 9 * 2);
}

TEST(Winograd, ADynamicImageGetsSmallerTilesAsStridesShrinkIt) {
  const auto tile_after = [](int64_t stride) {
    const Size side = Size::symbol("n", {1, 4096});
    Builder b;
    const Value image = input(b, {1, 256, side, side});
    const Value small = max_pool(image, Slides(2, {.stride = stride}), false).values;
    b.output("y", conv2d(small, weight(b, {256, 256, 3, 3}), {}, plain, 1));
    return tile_of(std::move(b).finish());
  };
  EXPECT_EQ(tile_after(8), 4);
  EXPECT_EQ(tile_after(16), 2);
  EXPECT_EQ(tile_after(32), 0);
}

TEST(Winograd, TransformsLargeWeightsAtCompileTimeAndNeedsNoPaddedImage) {
  Builder b;
  const Value image = permute(input(b, {1, 40, 40, 256}), {0, 3, 1, 2});
  b.output("y", permute(conv2d(image, weight(b, {130, 256, 3, 3}), {}, plain, 1), {0, 2, 3, 1}));
  const Graph graph = std::move(b).finish();
  EXPECT_EQ(tile_of(graph), 4);
  EXPECT_EQ(compiler::compile({{graph}}, {.source_only = true}).program.entries[0].steps.size(), 1);
}

}  // namespace
}  // namespace wootz::test
