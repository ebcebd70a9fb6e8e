// What each pass achieves. That they keep a graph's meaning is tested on random graphs, in tests/compiler.

#include "compiler/passes/passes.hpp"

#include <algorithm>
#include <cfenv>
#include <cmath>

#include "base/error.hpp"
#include "compiler/ir/access.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/pooling.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/passes/guarantees.hpp"
#include "support/oracle.hpp"

namespace wootz::passes {
namespace {

using namespace ops;

// As the only entry point of its module.
template <auto pass>
std::optional<Graph> alone(const Graph& graph) {
  return pass(graph, {Module{{graph}}});
}

class Passes : public testing::Test {
 protected:
  Value input(Shape shape, DType dtype = DType::f32) {
    return builder.input(fmt::format("x{}", random()), {dtype, std::move(shape)});
  }
  Value weight(std::vector<int64_t> shape, DType dtype = DType::f32) {
    return builder.constant("weight", test::random_array(dtype, std::move(shape), random));
  }

  // Also checks that the passes kept the meaning.
  Graph after(const std::vector<std::optional<Graph> (*)(const Graph&)>& passes,
              const std::vector<Value>& outputs) {
    for (const Value output : outputs) builder.output(fmt::format("y{}", random()), output);
    const Graph before = std::move(builder).finish();
    Graph graph = merge_views(before).value_or(before);
    for (const auto pass : passes) graph = pass(graph).value_or(graph);
    const std::vector<Array> inputs = test::random_inputs(before, {{"n", 3}}, random);
    EXPECT_TRUE(test::agree(interpret(graph, inputs), interpret(before, inputs)));
    return graph;
  }

  const Size n = Size::symbol("n", {1, 512});
  Builder builder;
  std::mt19937 random{1};
};

int64_t count(const Graph& graph, std::string_view name) {
  return std::ranges::count(graph.nodes, name, [](const Node& node) { return name_of(node.op); });
}

int64_t constant_bytes(const Graph& graph) {
  int64_t bytes = 0;
  for (const Node& node : graph.nodes) {
    if (const auto* constant = node.as<Constant>()) bytes += std::ssize(constant->data.bytes);
  }
  return bytes;
}

// Those of the operands of each Matmul.
std::vector<std::pair<DType, DType>> matmul_dtypes(const Graph& graph) {
  std::vector<std::pair<DType, DType>> dtypes;
  for (const Node& node : graph.nodes) {
    if (node.is<Matmul>())
      dtypes.emplace_back(graph[node.operands[0]].type.dtype, graph[node.operands[1]].type.dtype);
  }
  return dtypes;
}

TEST_F(Passes, HeadsOfASliceAreOneView) {
  const Value keys = slice(input({2 * n, 36}), 1, 12, 12);
  const Graph graph = after({}, {pick(transpose(reshape(keys, {2, n, 3, 4}), 1, 2), 2, n - 1)});
  EXPECT_EQ(graph.size(), 2);
}

TEST_F(Passes, FlatteningATransposeTakesACopy) {
  EXPECT_EQ(count(after({}, {reshape(transpose(input({n, 5}), 0, 1), {5 * n})}), "copy"), 1);
}

TEST_F(Passes, SimplifyKeepsWhatChangesZerosAndInfinities) {
  const Graph graph = after({simplify}, {(input({4}) * 1 + -0.0 + 0.0) * 0});
  EXPECT_EQ(count(graph, "add"), 1);
  EXPECT_EQ(count(graph, "mul"), 1);
}

TEST_F(Passes, EqualWorkIsSharedAndDeadWorkDropped) {
  const Value x = input({n});
  gelu(x);
  const Graph graph = after({share_subexpressions}, {sigmoid(x) + sigmoid(x)});
  EXPECT_EQ(count(graph, "exp"), 1);
  EXPECT_EQ(count(graph, "erf"), 0);
}

TEST_F(Passes, WithNothingToChangeTheyGiveNoGraph) {
  builder.output("y", relu(linear(input({n, 5}), weight({4, 5}), weight({4}))));
  const Graph built = std::move(builder).finish();
  const Graph graph = merge_views(built).value_or(built);
  for (const auto pass : {remove_dead_code, merge_views, simplify, share_subexpressions, choose_layout,
                          fold_constants, alone<fold_scales>, alone<merge_matmuls>, lower_concat}) {
    EXPECT_FALSE(pass(graph));
  }
}

TEST_F(Passes, AChangeToOnlyAnOutputOrADeadNodeGivesAGraph) {
  const Value x = input({n});
  builder.output("y", copy(x));
  Graph graph = std::move(builder).finish();
  EXPECT_EQ(simplify(graph).value().size(), 1);
  graph.outputs[0].value = x.id();
  EXPECT_EQ(lower_concat(graph).value().size(), 1);
}

TEST_F(Passes, ConstantsFoldUnlessTheyWouldGrow) {
  const Value outer = sigmoid(weight({1500, 1})) * weight({1500});
  const Graph graph = after({fold_constants}, {outer});
  EXPECT_EQ(count(graph, "exp"), 0);
  EXPECT_EQ(count(graph, "mul"), 1);
}

TEST_F(Passes, LargeConstantsFoldTogetherWhetherOrNotTheyShareWork) {
  const Value x = input({n, 70'000});
  const Value shared = weight({70'000});
  const Value scaled = shared * weight({1});
  std::vector<Value> outputs = {x * (scaled + 1), x * (scaled - shared)};
  for (int i = 0; i < 8; ++i) outputs.push_back(x * (shared + weight({70'000}) * i));
  const Graph graph = after({fold_constants}, outputs);
  EXPECT_EQ(count(graph, "mul"), 10);
  EXPECT_EQ(count(graph, "constant"), 10);
}

TEST_F(Passes, FoldingIgnoresAndKeepsTheCallersRoundingMode) {
  Array numbers = test::random_array(DType::f32, {2}, random);
  numbers.mutable_elements<float>()[0] = 1;
  numbers.mutable_elements<float>()[1] = 2;
  builder.output("y", builder.constant("numbers", numbers) + 0x1p-30);
  const Graph before = std::move(builder).finish();

  fesetround(FE_UPWARD);
  const Graph graph = fold_constants(merge_views(before).value_or(before)).value();
  EXPECT_EQ(fegetround(), FE_UPWARD);
  fesetround(FE_TONEAREST);
  EXPECT_EQ(count(graph, "add"), 0);
  EXPECT_EQ(interpret(graph, {})[0].bytes.text(), numbers.bytes.text());
}

TEST_F(Passes, OnlyAProductFoldsIfItQuadruples) {
  const Value rows = weight({1, 300'000});
  const Graph graph = after({fold_constants}, {rows * weight({4, 1}), matmul(weight({4, 1}), rows)});
  EXPECT_EQ(count(graph, "mul"), 1);
  EXPECT_EQ(count(graph, "matmul"), 0);
}

TEST_F(Passes, AWeightOfOneColumnIsPackedAtCompileTime) {
  const Graph graph = after({pack_weights, arrange_operands, fold_constants},
                            {linear(input({1, 100'352}), weight({1, 100'352}), {})});
  EXPECT_EQ(count(graph, "pad"), 0);
}

TEST_F(Passes, ALargeWeightFoldsWithABroadcastScale) {
  EXPECT_EQ(count(after({fold_constants}, {weight({1100, 1000}) * weight({1000}) * 2}), "mul"), 0);
}

TEST_F(Passes, ResidualsAndPoolingStayChannelsLast) {
  const auto conv = [&](Value x) { return conv2d(x, weight({4, 4, 1, 1}), {}, {}, 1); };
  const Value first = relu(conv(input({n, 4, 6, 6})));
  const Value pooled = max_pool(first + conv(first), Slides(2, {.extent = 3, .padding = 1}), false).values;
  const Graph graph = after({choose_layout}, {conv(pooled)});
  const auto reads_dense_image = [&](const Node& node) {
    return node.is<Conv>() &&
           is_dense(graph[node.operands[0]].type.shape, access_of(graph[node.operands[0]]).strides);
  };
  EXPECT_EQ(std::ranges::count_if(graph.nodes, reads_dense_image), 2);
}

TEST_F(Passes, PoolingADynamicImageCopiesNothing) {
  const Window shrinking = {.extent = {3, 3}, .stride = {2, 2}};
  const Value filters = permute(weight({4, 3, 3, 4}), {0, 3, 1, 2});
  const Value image = relu(conv2d(input({1, 4, n + 4, n * 3}), filters, {}, shrinking, 1));
  const Slides padded(2, {.extent = 3, .stride = 2, .padding = 1});
  const Slides tiled(2, {.extent = 2, .stride = 2});
  const Graph graph =
      after({choose_layout}, {max_pool(image, padded, false).values, max_pool(image, tiled, false).values});
  EXPECT_EQ(count(graph, "copy"), 0);
  EXPECT_EQ(count(graph, "pad"), 1);
}

TEST_F(Passes, BatchNormFoldsIntoWeightsAndOneBias) {
  const Value sums = conv2d(input({n, 6, 5, 5}), weight({4, 3, 3, 3}), weight({4}), {.extent = {3, 3}}, 2);
  const Value normed = batch_norm(sums, weight({4}), weight({4}) + 2, weight({4}), weight({4}), 1e-5);
  const Graph graph = after({choose_layout, fold_constants, alone<fold_scales>, fold_constants}, {normed});
  EXPECT_EQ(count(graph, "mul"), 0);
  EXPECT_EQ(count(graph, "add"), 1);
}

TEST_F(Passes, AnInfiniteScaleDoesNotFold) {
  const Graph graph =
      after({alone<fold_scales>, fold_constants}, {linear(input({n, 5}), weight({4, 5}), {}) * HUGE_VAL});
  EXPECT_EQ(count(graph, "mul"), 1);
}

TEST_F(Passes, SiblingMatmulsBecomeOne) {
  const Value x = input({n, 5});
  const Graph graph = after({alone<merge_matmuls>, fold_constants},
                            {linear(x, weight({4, 5}), weight({4})), linear(x, weight({7, 5}), {}),
                             linear(x, weight({3, 5}), weight({3}))});
  EXPECT_EQ(count(graph, "matmul"), 1);
  EXPECT_EQ(count(graph, "add"), 1);
  EXPECT_EQ(count(graph, "constant"), 2);
}

TEST_F(Passes, SiblingsMergeInTheirOwnDType) {
  const Value x = input({n, 50});
  std::vector<Value> outputs;
  for (const DType dtype : {DType::bf16, DType::f16, DType::bf16})
    outputs.push_back(linear(x, widen(weight({40, 50}, dtype)), {}));
  const Graph graph = after({narrow_operands, alone<merge_matmuls>, fold_constants}, outputs);
  EXPECT_EQ(matmul_dtypes(graph),
            (std::vector{std::pair{DType::f32, DType::bf16}, std::pair{DType::f32, DType::f16}}));
  EXPECT_EQ(constant_bytes(graph), 3 * 40 * 50 * 2);
}

TEST_F(Passes, OperandsAreNarrowWhereTheyAreAlreadyStoredSo) {
  const Value x = widen(input({8, 8}, DType::bf16));
  const Value w = widen(weight({8, 8}, DType::f16));
  const Value rounded = widen(convert(input({8, 8}), DType::f16));
  const Graph graph = after({narrow_operands}, {matmul(x, w), matmul(w, x), matmul(x, rounded)});
  EXPECT_EQ(matmul_dtypes(graph),
            (std::vector{std::pair{DType::f32, DType::f16}, std::pair{DType::f16, DType::bf16},
                         std::pair{DType::f32, DType::f32}}));
}

TEST_F(Passes, Bfloat16ActivationsStayNarrowWhereBothFactorsAre) {
  const auto rounded = [&](const Shape& shape) { return convert(input(shape), DType::bf16); };
  const Value x = rounded({8, 8});
  const Value heads = rounded({1, 2, 8, 8});
  const Graph graph =
      after({narrow_operands}, {matmul(x, weight({8, 8}, DType::bf16)), matmul(widen(x), input({8, 8})),
                                attention(heads, heads, heads, x, 1, false)});
  EXPECT_EQ(matmul_dtypes(graph),
            (std::vector{std::pair{DType::bf16, DType::bf16}, std::pair{DType::f32, DType::f32}}));
  std::vector<DType> attended;
  for (const Node& node : graph.nodes) {
    if (!node.is<Attention>()) continue;
    for (const NodeId operand : node.operands) attended.push_back(graph[operand].type.dtype);
  }
  EXPECT_EQ(attended, (std::vector{DType::bf16, DType::bf16, DType::bf16, DType::f32}));
}

TEST_F(Passes, LargeTablesAreWidenedOnlyWhereTheyAreRead) {
  const auto table = [&] { return widen(weight({512, 8}, DType::f16)); };
  const Value ids = builder.input("ids", {DType::i64, {n}});
  const Graph graph = after({narrow_operands, fold_constants},
                            {slices_at(table(), 0, ids), slice(table(), 0, 0, n) + input({n, 8})});
  EXPECT_EQ(constant_bytes(graph), 2 * 512 * 8 * 2);
  for (const Node& node : graph.nodes) {
    if (node.type.dtype == DType::f32) EXPECT_EQ(node.type.shape, (Shape{n, 8}));
  }
}

TEST_F(Passes, OnlySmallConstantsAreStoredWidened) {
  const Value x = input({100, 100});
  const Value doubled = weight({100, 100}, DType::bf16) * 2;
  const Graph graph = after({fold_constants}, {x + widen(doubled), x + widen(weight({100}, DType::bf16))});
  EXPECT_EQ(constant_bytes(graph), 100 * 100 * 2 + 100 * 4);
  EXPECT_EQ(count(graph, "mul"), 0);
}

TEST_F(Passes, AScaleDoesNotFoldInto16BitWeights) {
  const Value sums = linear(input({n, 50}), widen(weight({40, 50}, DType::bf16)), {});
  const Graph graph = after({narrow_operands, alone<fold_scales>, fold_constants}, {sums * weight({40})});
  EXPECT_EQ(count(graph, "mul"), 1);
  EXPECT_EQ(constant_bytes(graph), 40 * 50 * 2 + 40 * 4);
}

TEST_F(Passes, ConstantWeightsArePackedAhead) {
  const Graph graph =
      after({pack_weights, arrange_operands, fold_constants}, {linear(input({n, 5}), weight({19, 5}), {})});
  ASSERT_EQ(graph.size(), 3);
  EXPECT_EQ(graph[1].type.shape, (Shape{2, 5, panel_width}));
}

TEST_F(Passes, AStridedOperandOfAKernelWithoutStridesBreaksTheGuarantee) {
  const Value q = transpose(input({2, 3, 4}), 0, 1);
  const Value cache = input({1, 5, 4});
  const Value positions = builder.input("positions", {DType::i64, {3}});
  builder.output("y", builder.add(CachedAttention{.window = 5}, {q, cache, cache, positions}, q.type()));
  const Graph graph = std::move(builder).finish();
  EXPECT_THROW(expect_arranged_operands(graph), Error);
  EXPECT_NO_THROW(expect_arranged_operands(arrange_operands(graph).value()));
}

TEST_F(Passes, IndicesThatCountBecomeStrides) {
  const Value x = input({n + 1, 6});
  const Value rows = iota_along(builder, n, 0, 2) + 1;
  const Value columns = iota_along(builder, 3, 1, 2) * 2;
  const Selection corner = select_by_index(x, 0, {rows, columns}, false);
  const Graph graph = after({resolve_indices}, {scatter(x, corner, -gather(x, corner), false)});
  EXPECT_EQ(count(graph, "gather") + count(graph, "iota"), 0);
}

TEST_F(Passes, IndicesThatMayBeOutOfRangeOrRepeatStay) {
  input({n});  // It gives the size.
  const Value x = input({8, 3});
  const Value repeated = builder.iota({4}) * 0;
  const Graph graph =
      after({resolve_indices}, {slices_at(x, 0, builder.iota({n})),
                                scatter(x, select_by_index(x, 0, {repeated}, false), input({4, 3}), false)});
  EXPECT_EQ(count(graph, "gather"), 1);
  EXPECT_EQ(count(graph, "iota"), 2);
}

TEST_F(Passes, WorkIsDoneOnceAlongABroadcastThatMayBeEmpty) {
  const Size maybe_none = Size::symbol("n", {0, 512});
  const Value rows = input({maybe_none, 4});
  const Graph graph = after({choose_layout}, {rows + -broadcast_to(input({4}), rows.shape())});
  const auto negation =
      std::ranges::find_if(graph.nodes, [](const Node& node) { return node.is(ScalarOp::neg); });
  EXPECT_EQ(negation->type.shape, (Shape{1, 4}));
}

}  // namespace
}  // namespace wootz::passes
