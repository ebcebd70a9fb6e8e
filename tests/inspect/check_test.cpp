#include "inspect/check/check.hpp"

#include <gmock/gmock.h>

#include "base/file.hpp"
#include "compiler/ir/input_symbols.hpp"
#include "compiler/ir/text/parser.hpp"
#include "compiler/ir/text/printer.hpp"
#include "compiler/ops/control_flow.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/import.hpp"
#include "support/oracle.hpp"
#include "support/random_graph.hpp"
#include "support/scratch_folder.hpp"

namespace wootz::test {
namespace {

using namespace ops;
using namespace inspect;
using testing::HasSubstr;

Module digits() { return {{pt2::import_archive(read_file(DIGITS_MODEL))}}; }

EntryCall call_of(const Module& module, size_t entry = 0) {
  std::mt19937 random(1);
  std::vector<Binding> sizes;
  for (const InputSymbol& symbol : input_symbols(module.entries[entry]))
    sizes.push_back({symbol.form.symbol, 3});
  return {entry, random_inputs(module.entries[entry], sizes, random)};
}

std::string text_of(const Checker& checker, const Verdict& verdict) {
  return describe(*checker.module().entries[0].provenance, verdict, false);
}

// The standard passes, with a faulty one before that of this name, or else last.
std::vector<compiler::Pass> with_fault(std::optional<Graph> (*fault)(const Graph&), std::string_view before) {
  const compiler::PassTable standard = compiler::standard_pass_table();
  std::vector<compiler::Pass> passes(standard.begin(), standard.end());
  passes.insert(std::ranges::find(passes, before, &compiler::Pass::name), {"planted", "planted", fault});
  return passes;
}

// Subtracts the residual connection. Its kernel goes on to a relu, and never stores the sum.
std::optional<Graph> subtract_residual(const Graph& graph) {
  Graph result = graph;
  for (Node& node : result.nodes) {
    const std::optional<SourceId> source = graph.provenance->main_source(node.origin);
    if (node.is(ScalarOp::add) && graph.provenance->sources()[*source].name == "add")
      node.op = Pointwise{ScalarOp::sub};
  }
  return result;
}

TEST(Check, AHealthyModelHasNoFinding) {
  const Checker checker(digits(), {}, {});
  const Verdict verdict = checker.check(call_of(checker.module()));
  EXPECT_FALSE(verdict.finding) << text_of(checker, verdict);
  EXPECT_GE(verdict.compared, 5);
  EXPECT_GT(verdict.output_error, 0);
  EXPECT_LT(verdict.output_error, 1e-5);
}

TEST(Check, NamesAFaultyPassAndItsLineWhereverThePassRuns) {
  for (const char* before :
       {"remove-dead-code", "fold-constants", "merge-matmuls", "lower-concat", "fuse", ""}) {
    SCOPED_TRACE(before);
    const std::vector<compiler::Pass> passes = with_fault(subtract_residual, before);
    const Checker checker(digits(), {.passes = passes}, {});
    const EntryCall call = call_of(checker.module());
    const Verdict verdict = checker.check(call);
    const std::string text = text_of(checker, verdict);
    EXPECT_THAT(text, HasSubstr(" add (aten.add.Tensor) is wrong after the pass planted."));
    EXPECT_THAT(text,
                HasSubstr("examples/digits/train.py:36\n          x = (x + self.residual(x)).relu()\n"));
    ASSERT_TRUE(verdict.finding && verdict.finding->divergence.difference);
    EXPECT_GT(verdict.finding->divergence.difference->error, 0.1);
  }
}

TEST(Check, TheRoundingOfAPrecisionIsNoFinding) {
  const Module module = digits();
  const EntryCall call = call_of(module);
  const Checker checker(module, {.precision = Precision::int8, .calibration = {call.inputs}}, {});
  const Verdict verdict = checker.check(call);
  ASSERT_FALSE(verdict.finding) << text_of(checker, verdict);
  EXPECT_GT(verdict.output_error, 1e-3);
  EXPECT_EQ(verdict.precision.value().outputs.at(0).error, verdict.output_error);
  EXPECT_GT(verdict.precision->layers.at(0).error, 1e-3);
}

TEST(Check, NamesAFaultyPassOnEitherSideOfNarrowing) {
  for (const char* before : {"fold-constants", "narrow-precision", "fuse"}) {
    SCOPED_TRACE(before);
    const std::vector<compiler::Pass> passes = with_fault(subtract_residual, before);
    const Checker checker(digits(), {.precision = Precision::int8, .passes = passes}, {});
    const EntryCall call = call_of(checker.module());
    const Verdict verdict = checker.check(call);
    EXPECT_THAT(text_of(checker, verdict),
                HasSubstr(" add (aten.add.Tensor) is wrong after the pass planted."));
    EXPECT_EQ(checker.minimize(call, verdict.finding.value()).module.entries[0].size(), 3);
  }
}

TEST(Check, FindsOneWrongWeightInAFoldedConstant) {
  const std::vector<compiler::Pass> passes = with_fault(
      [](const Graph& graph) -> std::optional<Graph> {
        Graph result = graph;
        for (Node& node : result.nodes) {
          auto* weight = std::get_if<Constant>(&node.op);
          if (weight == nullptr || weight->name != "wide.0.weight") continue;
          weight->data.bytes = Bytes::copy_of(weight->data.bytes.text());
          weight->data.mutable_elements<float>()[0] += 0.5F;
        }
        return result;
      },
      "simplify.3");
  const Checker checker(digits(), {.passes = passes}, {});
  const std::string text = text_of(checker, checker.check(call_of(checker.module())));
  // The convolution's own result is gone, since the batch norm is folded into it.
  EXPECT_THAT(text, HasSubstr("is wrong after the pass planted.\n  module  wide.1\n"));
  EXPECT_THAT(text, testing::ContainsRegex("after +#[0-9]+ conv2d_2, whose"));
}

TEST(Check, AReproducerIsSmallAndFailsAlikeWhenReadBack) {
  const std::vector<compiler::Pass> passes = with_fault(subtract_residual, "fuse");
  const Checker checker(digits(), {.passes = passes}, {});
  const EntryCall call = call_of(checker.module());
  const Finding finding = checker.check(call).finding.value();
  const Reproducer reproducer = checker.minimize(call, finding);
  EXPECT_EQ(reproducer.module.entries[0].size(), 3);

  const ScratchFolder folder;
  WeightStore weights(folder.path());
  const Module read = parse(print(reproducer.module, weights), "model.wir", weights);
  const Checker again(read, {.passes = passes}, {});
  const std::string text = text_of(again, again.check({0, reproducer.inputs}));
  EXPECT_THAT(text, HasSubstr(fmt::format("#{} add (aten.add.Tensor) is wrong after the pass planted",
                                          *finding.divergence.source)));
  EXPECT_FALSE(Checker(read, {}, {}).check({0, reproducer.inputs}).finding);
}

TEST(Check, RandomGraphsHaveNoFinding) {
  Module module;
  for (const uint32_t seed : random_graph_seeds(8)) {
    module.entries.push_back(with_sources(random_graph(seed)));
    module.entries.back().name = fmt::format("seed{}", seed);
  }
  const Checker checker(module, {}, {});
  for (size_t entry = 0; entry < module.entries.size(); ++entry) {
    const Verdict verdict = checker.check(call_of(module, entry));
    EXPECT_FALSE(verdict.finding) << entry << describe(*module.entries[entry].provenance, verdict, false);
  }
}

TEST(Check, TakesAViewWhoseSizeIsMeasuredAfterItsMemoryIsWritten) {
  Builder builder;
  const Value doubled = builder.input("x", {DType::f32, {4}}) * 2;
  builder.output("doubled", doubled);
  const Value count =
      reduce(ScalarOp::add, convert(pointwise(ScalarOp::lt, {doubled, -doubled}), DType::i64), {0}, false);
  const Value first = slice(doubled, 0, 0, measure(count, "count", {0, 4}));
  builder.output("sum", reduce(ScalarOp::add, first, {0}, false));
  const Module module{{with_sources(std::move(builder).finish())}};
  const Verdict verdict = Checker(module, {}, {}).check(call_of(module));
  EXPECT_FALSE(verdict.finding) << describe(*module.entries[0].provenance, verdict, false);
}

// Compares two graphs that differ as a pass might make them.
std::optional<Divergence> divergence_of(const std::function<Value(Value x, bool is_reference)>& build) {
  const auto graph = [&](bool is_reference) {
    Builder builder;
    builder.output("y", build(builder.input("x", {DType::f32, {64, 64}}), is_reference));
    return std::move(builder).finish();
  };
  const Graph reference = graph(true);
  const Graph subject = graph(false);
  const std::vector<Array> inputs = call_of({{reference}}).inputs;
  return compare(reference, inputs, interpreted(subject, inputs), {}).divergence;
}

// Makes `x` the result of a source operation.
Value shown(Value x) {
  Builder& builder = x.builder();
  builder.set_origin(builder.provenance().add({}));
  builder.record_result(0, x);
  return x;
}

TEST(Compare, ErrorsWithinTheToleranceDoNotAddUp) {
  const auto chain = [](double fault) {
    return divergence_of([=](Value x, bool is_reference) {
      for (int layer = 0; layer < 100; ++layer)
        x = shown(x * (is_reference ? 1 : 1 + (layer == 70 ? fault : 5e-5)));
      return x;
    });
  };
  EXPECT_FALSE(chain(5e-5));
  const Divergence divergence = chain(3e-4).value();
  EXPECT_EQ(divergence.source, 70);
  EXPECT_NEAR(divergence.difference->error, 3e-4, 1e-6);
}

TEST(Compare, CancellationIsNotAFault) {
  const auto centred_sum = [](double offset) {
    return divergence_of([=](Value x, bool is_reference) {
      const Value centre = is_reference
                               ? mean(x, {1}, true)
                               : reduce(ScalarOp::add, x * (1.0 / 3), {1}, true) * (3.0 / 64) + offset;
      return reduce(ScalarOp::add, x - centre, {1}, false);
    });
  };
  EXPECT_FALSE(centred_sum(0));
  EXPECT_TRUE(centred_sum(1e-4));
}

TEST(Compare, AnIntegerMayDifferOnlyNearATie) {
  const auto comparison = [](double factor) {
    return divergence_of([=](Value x, bool is_reference) {
      return pointwise(ScalarOp::lt, {is_reference ? x * 0.3 : x * factor * 3, x * 0.3});
    });
  };
  EXPECT_FALSE(comparison(0.1));
  EXPECT_FALSE(divergence_of([](Value x, bool is_reference) {
    return arg_reduce(ScalarOp::max, is_reference ? x / x : x * (like(x, 1) / x), 1, false);
  }));
  const Divergence divergence =
      divergence_of([](Value x, bool is_reference) {
        return arg_reduce(is_reference ? ScalarOp::max : ScalarOp::min, x * 3, 1, false);
      }).value();
  EXPECT_EQ(divergence.difference->error, 1);
}

TEST(Compare, AHugeMaskDoesNotHideAnError) {
  const std::optional<Divergence> divergence = divergence_of([](Value x, bool is_reference) {
    const Value mask = select(pointwise(ScalarOp::lt, {x, like(x, 0)}), like(x, -1e38), like(x, 0));
    return shown(pointwise(ScalarOp::exp, {shown(x * (is_reference ? 1 : 2) + mask)}));
  });
  ASSERT_TRUE(divergence);
  EXPECT_EQ(divergence->source, 1);
}

TEST(Compare, WrittenStateAndInputsCount) {
  for (const bool to_state : {true, false}) {
    const auto graph = [&](bool writes) {
      std::mt19937 random(2);
      Builder builder;
      const Value x = builder.input("x", {DType::f32, {4}});
      const Value total = builder.state("total", random_array(DType::f32, {4}, random));
      builder.output("y", -x);
      if (writes) builder.write(to_state ? total : x, total + x);
      return std::move(builder).finish();
    };
    const std::vector<Array> inputs = call_of({{graph(true)}}).inputs;
    for (const bool reference_writes : {true, false}) {
      const Graph subject = graph(!reference_writes);
      EXPECT_THAT(
          compare(graph(reference_writes), inputs, interpreted(subject, inputs), {}).divergence.value().what,
          HasSubstr(to_state ? "the state 'total'" : "the input 'x'"));
    }
  }
}

TEST(Compare, ASubjectThatFailsIsADivergence) {
  const std::optional<Divergence> divergence = divergence_of([](Value x, bool is_reference) {
    const Value integers = shown(convert(x * 9, DType::i64));
    return shown(integers / like(integers, is_reference ? 1 : 0));
  });
  ASSERT_TRUE(divergence);
  EXPECT_THAT(divergence->what, HasSubstr("the call fails: integer division by zero"));
}

}  // namespace
}  // namespace wootz::test
