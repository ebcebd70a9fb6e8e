// What recognize-patterns puts together, and what it must leave. The oracle is the graph as it is spelled
// out.

#include <gmock/gmock.h>

#include <limits>

#include "compiler/fusion/kernel_shape.hpp"
#include "compiler/ir/access.hpp"
#include "compiler/ir/verifier.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/pass_table.hpp"
#include "support/oracle.hpp"

namespace wootz::passes {
namespace pattern_tests {

using namespace ops;
using testing::Contains;
using testing::HasSubstr;

constexpr double lowest = std::numeric_limits<float>::lowest();
const Size batch = Size::symbol("batch", {0, 64});
const Size n = Size::symbol("n", {0, 512});

// After all of the CPU's passes.
struct Lowered {
  Graph graph;
  std::vector<std::string> remarks;

  int64_t count(std::string_view name) const {
    return std::ranges::count(graph.nodes, name, [](const Node& node) { return name_of(node.op); });
  }
  size_t steps() const { return fusion::kernels_of(graph).size(); }
  const Node& attention() const { return *std::ranges::find_if(graph.nodes, &Node::is<Attention>); }
  // The operations that run, each with its type.
  std::multiset<std::string> work() const {
    std::multiset<std::string> all;
    for (const Node& node : graph.nodes) {
      if (node.kernel != no_node)
        all.insert(fmt::format("{} {} {}", name_of(node.op), node.type.dtype, product(node.type.shape)));
    }
    return all;
  }
};

class Model {
 public:
  explicit Model(uint32_t seed = 1) : random_(seed) {}

  Value input(Shape shape, DType dtype = DType::f32) {
    return builder.input(fmt::format("x{}", random_()), {dtype, std::move(shape)});
  }
  Value weight(std::vector<int64_t> shape) {
    return builder.constant("weight", test::random_array(DType::f32, std::move(shape), random_));
  }
  // [batch, count, n, 8], as a projection leaves them.
  Value heads(int count = 4, DType dtype = DType::f32) {
    return transpose(input({batch, n, count, 8}, dtype), 1, 2);
  }
  Value scores() {
    const Value q = heads();
    return matmul(q, transpose(heads(), 2, 3));
  }
  Value mixed(Value weights) { return copy(transpose(matmul(weights, heads()), 1, 2)); }
  Value seen() { return input({batch, 1, n, n}, DType::boolean); }
  uint32_t below(uint32_t limit) { return random_() % limit; }

  // Also checks that the meaning is kept, with NaN or an infinity in each input in turn.
  Lowered lower(const std::vector<Value>& outputs) {
    for (const Value output : outputs) builder.output(fmt::format("y{}", random_()), output);
    const Graph before = std::move(builder).finish();
    Lowered after{before};
    for (const Pass& pass : compiler::standard_pass_table()) {
      if (std::optional<Graph> next = compiler::run(pass, after.graph, {Module{{after.graph}}}))
        after.graph = std::move(*next);
    }
    verify(after.graph);
    for (const Remark& remark : before.provenance->take_remarks()) after.remarks.push_back(remark.text);

    for (const int64_t length : {0, 1, 2, 5}) {
      const std::vector<Binding> sizes = {{"batch", 2}, {"n", length}};
      for (size_t spoiled = 0; spoiled <= before.inputs.size(); ++spoiled) {
        const std::vector<Array> inputs = test::random_inputs(before, sizes, random_);
        if (spoiled < inputs.size()) spoil(inputs[spoiled]);
        EXPECT_TRUE(test::agree(interpret(after.graph, inputs), interpret(before, inputs)))
            << "at length " << length << " with input " << spoiled << " spoiled";
      }
    }
    return after;
  }

  Builder builder;

 private:
  void spoil(const Array& array) {
    if (array.dtype != DType::f32 || array.element_count() == 0) return;
    for (const float value : {NAN, HUGE_VALF, -HUGE_VALF})
      array.mutable_elements<float>()[below(array.element_count())] = value;
  }

  std::mt19937 random_;
};

Value without_nan(Value weights) { return select(is_nan(weights), 0, weights); }

// As run_decompositions() writes _safe_softmax.
Value decomposed_safe_softmax(Value x) {
  return select(~reduce(ScalarOp::max, ~equals(x, -HUGE_VAL), {-1}, true), 0, softmax(x, -1));
}

Value repeated_heads(Value x) {
  return reshape(broadcast_to(unsqueeze(x, 2), {batch, 2, 2, n, 8}), {batch, 4, n, 8});
}

// As bmm takes them.
Value flat(Value x) { return reshape(x, {batch * 4, x.extent(2), x.extent(3)}); }

TEST(Patterns, AttentionOfAnExporterIsOneStepThatReadsItsHeadsInPlace) {
  Model m;
  const Value q = flat(m.heads() * 0.5);
  const Value k = flat(transpose(repeated_heads(m.heads(2)), 2, 3) * 0.5);
  const Value scores = reshape(matmul(q, k), {batch, 4, n, n}) + m.input({batch, 1, 1, n});
  const Value mixed = matmul(flat(decomposed_safe_softmax(scores)), flat(repeated_heads(m.heads(2))));
  const Lowered lowered =
      m.lower({reshape(transpose(reshape(mixed, {batch, 4, n, 8}), 1, 2), {batch, n, 32})});
  ASSERT_EQ(lowered.steps(), 1);
  const Node& attention = lowered.attention();
  EXPECT_EQ(attention.op, Op(Attention{.scale = 0.25}));
  EXPECT_EQ(lowered.graph[attention.operands[1]].type.shape[1], 2);
}

TEST(Patterns, AttentionOfRankThreeFindsItsHeads) {
  Model m;
  const Value q = flat(m.heads());
  const Value weights = softmax(matmul(q, transpose(flat(m.heads()), 1, 2)), -1);
  const Value mixed = reshape(matmul(weights, flat(m.heads())), {batch, 4, n, 8});
  const Lowered lowered = m.lower({reshape(transpose(mixed, 1, 2), {batch, n, 32})});
  EXPECT_EQ(lowered.steps(), 1);
}

TEST(Patterns, AttentionWithoutHeadsNeedsNoTransposes) {
  for (const Shape& shape : {Shape{batch, n, 8}, Shape{n, 8}}) {
    Model m;
    const Value x = m.input(shape);
    const Value weights = softmax(matmul(m.input(shape), transpose(x, -2, -1)), -1);
    EXPECT_EQ(m.lower({matmul(weights, m.input(shape))}).steps(), 1);
  }
}

// baddbmm leaves one.
TEST(Patterns, ASelectThatNeverHoldsDoesNotHideAttention) {
  Model m;
  const Value never = m.input({}, DType::boolean) & m.builder.fill({DType::boolean, {}}, 0);
  EXPECT_EQ(m.lower({m.mixed(softmax(select(never, 0, m.scores()), 3))}).steps(), 1);
}

TEST(Patterns, AMaskIsNotStoredForEachHead) {
  Model m;
  const Value scores = m.scores();
  const Lowered lowered = m.lower({m.mixed(softmax(select(m.seen(), scores, -1e4), -1))});
  ASSERT_EQ(lowered.count("attention"), 1);
  EXPECT_EQ(access_of(lowered.graph[lowered.attention().operands[3]]).strides[1], 0);
}

TEST(Patterns, RandomSpellingsOfAttentionKeepTheirMeaning) {
  for (uint32_t seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Model m(seed);
    Value x = m.scores();
    // Only what is bounded may be added beside a select.
    const bool selects = m.below(2) == 0;
    const double hidden = std::array{-HUGE_VAL, lowest, -1e4}[m.below(3)];
    for (uint32_t step = m.below(5); step > 0; --step) {
      switch (m.below(6)) {
        case 0: x = x / 2; break;
        case 1: x = exp(m.weight({4, 1, 1})) * x; break;
        case 2: x = x - m.weight({4, 1, 1}); break;
        case 3: x = selects ? select(m.seen(), hidden, x) : m.input({4, n, n}) + x; break;
        case 4:
          x = selects ? select(m.seen(), x, hidden) : x + select(m.seen(), like(x, 0), -HUGE_VAL);
          break;
        default: x = reshape(flat(x) * 0.75, x.shape());
      }
    }
    const Value shifted = exp(x - reduce(ScalarOp::max, x, {3}, true));
    const std::array weights = {softmax(x, 3), safe_softmax(x, 3), decomposed_safe_softmax(x),
                                without_nan(softmax(x, 3)),
                                shifted / reduce(ScalarOp::add, shifted, {3}, true)};
    const Lowered lowered = m.lower({m.mixed(weights[m.below(weights.size())])});
    EXPECT_EQ(lowered.count("attention"), 1) << testing::PrintToString(lowered.remarks);
  }
}

TEST(Patterns, WhatIsNearlyAttentionStaysAndSaysWhy) {
  using Outputs = std::vector<Value>;
  const auto of_logits = [](auto adjust) {
    return [=](Model& m) -> Outputs { return {m.mixed(softmax(adjust(m, m.scores()), 3))}; };
  };
  const std::pair<std::string_view, std::function<Outputs(Model&)>> misses[] = {
      {"not along the keys", [](Model& m) -> Outputs { return {m.mixed(softmax(m.scores(), 2))}; }},
      {"read elsewhere",
       [](Model& m) -> Outputs {
         const Value weights = softmax(m.scores(), 3);
         return {m.mixed(weights), weights};
       }},
      {"read elsewhere", of_logits([](Model&, Value x) { return x + x; })},
      {"go through tanh", of_logits([](Model&, Value x) { return tanh(x); })},
      {"go through sub", of_logits([](Model&, Value x) { return 1 - x; })},
      {"huge or not finite", of_logits([](Model& m, Value x) { return x * m.input({}); })},
      {"huge or not finite", of_logits([](Model&, Value x) { return x / 0; })},
      {"from key to key", of_logits([](Model& m, Value x) { return x * select(m.seen(), like(x, 1), 2); })},
      {"no lower than", of_logits([](Model& m, Value x) { return select(m.seen(), x, 0); })},
      {"no lower than", of_logits([](Model& m, Value x) { return select(m.seen(), x + m.input({n}), -9); })},
      {"converted to float16", of_logits([](Model&, Value x) { return widen(convert(x, DType::f16)); })},
      {"rounded to 16 bits",
       [](Model& m) -> Outputs { return {m.mixed(widen(convert(softmax(m.scores(), 3), DType::bf16)))}; }},
      {"too small",
       [](Model& m) -> Outputs {
         const Value x = m.input({batch, 3, 8});
         return {matmul(softmax(matmul(x, transpose(x, 1, 2)), 2), x)};
       }},
      {"are weights",
       [](Model& m) -> Outputs {
         return {matmul(softmax(matmul(m.input({n, 8}), m.weight({8, 16})), 1), m.weight({16, 8}))};
       }},
  };
  for (const auto& [reason, build] : misses) {
    SCOPED_TRACE(reason);
    Model m;
    const Lowered lowered = m.lower(build(m));
    EXPECT_EQ(lowered.count("attention"), 0);
    EXPECT_THAT(lowered.remarks, Contains(HasSubstr(std::string(reason))));
  }
}

TEST(Patterns, AnotherGuardIsNoSoftmax) {
  const std::function<Value(Value)> guards[] = {
      [](Value x) { return select(is_nan(softmax(x, 3)), 1, softmax(x, 3)); },
      [](Value x) { return select(is_nan(x), 0, softmax(x, 3)); },
      [](Value x) {
        return select(equals(reduce(ScalarOp::max, x, {2}, true), -HUGE_VAL), 0, softmax(x, 3));
      },
      [](Value x) {
        return select(reduce(ScalarOp::max, equals(x, -HUGE_VAL), {3}, true), 0, softmax(x, 3));
      },
      [](Value x) { return exp(x) / reduce(ScalarOp::add, exp(x), {3}, true); },
  };
  for (const auto& guard : guards) {
    Model m;
    const Value scores = m.scores();
    EXPECT_EQ(
        m.lower({m.mixed(guard(scores + select(m.seen(), like(scores, 0), -HUGE_VAL)))}).count("attention"),
        0);
  }
}

using Layer = std::function<Value(Value)>;

Lowered lowered_layer(const Layer& layer, DType dtype = DType::f32) {
  Model m;
  return m.lower({layer(m.input({batch, n, 32}, dtype))});
}

Value row_mean(Value x) { return mean(x, {-1}, true); }

TEST(Patterns, SpellingsDoTheWorkOfTheirComposites) {
  const Layer layer = [](Value x) { return layer_norm(x, 1, {}, {}, 1e-5); };
  const Layer rms = [](Value x) { return rms_norm(x, 1, {}, 1e-5); };
  const std::pair<Layer, Layer> pairs[] = {
      {layer,
       [](Value x) {
         const Value rest = x - row_mean(x);
         return rest / sqrt(row_mean(rest * rest) + 1e-5);
       }},
      {rms, [](Value x) { return x / sqrt(like(row_mean(x), 1e-5) + row_mean(x * x)); }},
      {rms, [](Value x) { return rsqrt(row_mean(x * x) + 1e-5) * x; }},
      {gelu, [](Value x) { return x * (erf(x / sqrt2) + 1) * 0.5; }},
      {gelu, [](Value x) { return x * ((like(x, 1) + erf(x * (1 / sqrt2))) * 0.5); }},
      {gelu_tanh,
       [](Value x) { return x * (tanh((x * x * x * 0.044715 + x) * std::sqrt(2 / pi)) + 1) * 0.5; }},
      {silu, [](Value x) { return sigmoid(x) * x; }},
      {[](Value x) { return softmax(x, -1); },
       [](Value x) {
         const Value exponentials = exp(x - reduce(ScalarOp::max, x, {-1}, true));
         return exponentials / reduce(ScalarOp::add, exponentials, {-1}, true);
       }},
  };
  for (const auto& [composite, spelled] : pairs) {
    const Lowered lowered = lowered_layer(spelled);
    EXPECT_EQ(lowered.work(), lowered_layer(composite).work());
    EXPECT_EQ(lowered.steps(), 1);
  }
}

// It is not the composite, whose sum of squares overflows before a variance does.
TEST(Patterns, ANormTakesItsVarianceInFloat32) {
  const Layer spellings[] = {
      [](Value x) { return (x - row_mean(x)) / sqrt(variance(x, {-1}, 0, true) + 1e-5); },
      [](Value x) { return rsqrt(variance(x, {-1}, 0, true) + 1e-5) * (x - row_mean(x)); }};
  for (const Layer& spelled : spellings) {
    const Lowered lowered = lowered_layer(spelled);
    EXPECT_EQ(lowered.count("convert"), 0);
    EXPECT_EQ(lowered.count("div"), 2);  // The mean and the reciprocal, once for each row.
    EXPECT_EQ(lowered.steps(), 1);
  }
}

TEST(Patterns, OtherFormulasKeepTheirOperations) {
  EXPECT_EQ(lowered_layer([](Value x) { return erf(x / 1.4142); }).count("div"), 1);
  EXPECT_EQ(lowered_layer([](Value x) { return x * sigmoid(x * 1.702); }).count("mul"), 2);
  // The reciprocal of a plain sum may overflow.
  EXPECT_EQ(lowered_layer([](Value x) { return x / row_mean(x); }).count("mul"), 0);
  // An unbiased variance is not that of a layer norm.
  const Layer unbiased = [](Value x) { return (x - row_mean(x)) / sqrt(variance(x, {-1}, 1, true) + 1e-5); };
  EXPECT_EQ(lowered_layer(unbiased).count("convert"), 2);
}

TEST(Patterns, RopeIsOneStep) {
  for (const DType dtype : {DType::f32, DType::bf16}) {
    Model m;
    const Value x = transpose(m.input({batch, n, 3, 32}, dtype), 1, 2);
    const Value rotated = concat({-slice(x, 3, 16, 16), slice(x, 3, 0, 16)}, 3);
    const Value straight = x * m.input({n, 32}, dtype);
    const Value result = straight + rotated * m.input({n, 32}, dtype);
    EXPECT_EQ(m.lower({copy(transpose(result, 1, 2))}).steps(), 1);
  }
}

TEST(Patterns, HalvesOfTwoTensorsStayAConcatenation) {
  const Layer layer = [](Value x) { return concat({-slice(x, 2, 16, 16), slice(exp(x), 2, 0, 16)}, 2); };
  EXPECT_EQ(lowered_layer(layer).count("update"), 2);
}

TEST(Patterns, BiasesThatFollowAReshapeMergeWithTheirMatmuls) {
  Model m;
  const Value x = m.input({batch, n, 32});
  const auto projected = [&] {
    const Value sums = matmul(x, m.weight({32, 32}));
    return transpose(reshape(m.weight({32}) + sums, {batch, n, 4, 8}), 1, 2);
  };
  const std::array heads = {projected(), projected(), projected()};
  EXPECT_EQ(
      m.lower({copy(transpose(attention(heads[0], heads[1], heads[2], {}, 0.03, false), 1, 2))}).steps(), 2);
}

TEST(Patterns, WeightsThatABatchSharesTakeAllItsRowsAtOnce) {
  Model m;
  const Value shared = matmul(m.input({batch, n, 32}), broadcast_to(m.weight({32, 48}), {batch, 32, 48}));
  const Lowered lowered = m.lower({shared, matmul(m.input({2, n, 32}), m.weight({2, 32, 48}))});
  std::vector<Shape> shapes;
  for (const Node& node : lowered.graph.nodes) {
    if (node.is<Matmul>()) shapes.push_back(node.type.shape);
  }
  EXPECT_THAT(shapes, testing::ElementsAre(Shape{batch * n, 48}, Shape{2, n, 48}));
}

TEST(Patterns, AMaskOfPaddingHasOneRowEvenIfThereMayBeNoQueries) {
  Model m;
  const Value everywhere = m.builder.fill({DType::i64, {}}, 0) <= m.builder.iota({n, 1});
  const Value seen = everywhere & m.input({batch, 1, 1, n}, DType::boolean);
  const Value mask = select(seen, m.builder.fill({DType::f32, {}}, 0), -HUGE_VAL);
  const Lowered lowered = m.lower({m.mixed(without_nan(softmax(m.scores() + mask, 3)))});
  EXPECT_EQ(lowered.steps(), 2);
  EXPECT_EQ(access_of(lowered.graph[lowered.attention().operands[3]]).strides[2], 0);
}

}  // namespace pattern_tests
}  // namespace wootz::passes
