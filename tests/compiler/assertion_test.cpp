#include "compiler/ops/assertion.hpp"

#include <gmock/gmock.h>

#include "compiler/differential.hpp"
#include "compiler/ir/interpreter.hpp"
#include "compiler/ir/text/parser.hpp"
#include "compiler/ir/text/printer.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/ops/vectorize.hpp"
#include "support/error_message.hpp"

namespace wootz::test {
namespace assertion_tests {

using namespace ops;
using testing::HasSubstr;
using testing::Not;

const Size n = Size::symbol("n", {0, 1000});

// Each graph takes int64 [n], and gives nothing that depends on its assertion.
void add_checked(std::vector<Case>& cases, const std::string& name, const std::function<void(Value)>& check) {
  add_case(cases, name, [&](Builder& b) -> Values {
    check(input(b, {n}, DType::i64));
    return {};
  });
}

void assert_positive(Value x) { add_assertion(x > 0, x, "positive"); }
void assert_all_positive(Value x) { assert_positive(reduce(ScalarOp::min, x, {0}, false)); }

// A branch that gives nothing.
void within_branch(Value x, void (*check)(Value)) {
  loop(x.builder().fill_integer({DType::boolean}, 1), {}, {x},
       [&](Builder& body, const Values&, const Values& seen) {
         check(seen[0]);
         return Iteration{{}, body.fill_integer({DType::boolean}, 0)};
       });
}

void for_each_element(Value x, const std::function<void(Value)>& check) {
  Vectorizer vectorizer(x.extent(0));
  const Value element = vectorizer.stand_in(x);
  check(element);
  vectorizer.batch_of(element);
}

// Every entry point must fail for one input, and pass these.
void expect_checks(const Module& module, const std::vector<std::vector<int64_t>>& passing) {
  const auto array = [](const std::vector<int64_t>& values) {
    Array result = Array::allocate(DType::i64, {std::ssize(values)});
    std::ranges::copy(values, result.mutable_elements<int64_t>().begin());
    return result;
  };
  const Array failing = array({3, -4, 5});
  for (const Graph& graph : module.entries) {
    EXPECT_THAT(error_message([&] { interpret(graph, {failing}); }),
                HasSubstr("the assertion 'positive' fails"));
    for (const auto& values : passing) EXPECT_NO_THROW(interpret(graph, {array(values)})) << graph.name;
  }
  for (const Variant& variant : variants_of(module, {})) {
    runtime::Context context(variant.model);
    for (size_t entry = 0; entry < module.entries.size(); ++entry) {
      SCOPED_TRACE(module.entries[entry].name);
      EXPECT_THAT(error_message([&] { context.run(entry, {failing}); }),
                  HasSubstr("the assertion 'positive' fails for the value -4"));
      for (const auto& values : passing) EXPECT_NO_THROW(context.run(entry, {array(values)}));
    }
  }
}

Module module_from(const std::vector<Case>& cases) {
  Module module;
  for (const Case& each : cases) module.entries.push_back(each.graph);
  return module;
}

Module parsed(const std::string& text) {
  WeightStore weights("");
  return parse(text, "a.wir", weights);
}

TEST(Kernels, Assertions) {
  std::vector<Case> cases;
  add_checked(cases, "after a reduction", assert_all_positive);
  add_checked(cases, "under vmap", [](Value x) { for_each_element(x, assert_positive); });
  const Module module = parsed(print(module_from({cases[0]})));
  EXPECT_EQ(compiler::compile(module, {.source_only = true}).program.entries[0].steps.size(), 1U);
  expect_checks(module_from(cases), {{1}, std::vector<int64_t>(1000, 7)});
}

// The last index or divisor is bad, and in each case some check must find it.
TEST(Kernels, AssertionsAndChecksOfEachElement) {
  constexpr int64_t length = 38;
  std::vector<Case> cases;
  std::vector<std::string> failures;
  const auto add = [&](const std::string& failure, const std::function<Value(Value)>& build) {
    failures.push_back(failure);
    add_case(cases, fmt::format("case {}", cases.size()),
             [&](Builder& b) -> Values { return {build(input(b, {length}, DType::i64))}; });
  };
  add("the assertion 'positive' fails", [](Value x) {
    return select(x.builder().add(Assert{"positive"}, {x > 0}, {DType::boolean, x.shape()}), x, like(x, 0));
  });
  // Together these read as many elements as there are, but not all of them.
  const auto first_half_twice = [](Value x) {
    const Value half = slice(x, 0, 0, length / 2);
    return reduce(ScalarOp::add, half, {0}, false) + reduce(ScalarOp::max, half, {0}, false);
  };
  add("out of range", [&](Value x) { return first_half_twice(slices_at(x, 0, like(x, length) - x)); });
  add("division by zero",
      [&](Value x) { return first_half_twice(pointwise(ScalarOp::div, {like(x, 7), x})); });

  const Array good = Array::allocate(DType::i64, {length});
  const Array bad = Array::allocate(DType::i64, {length});
  for (const Array& x : {good, bad}) std::ranges::fill(x.mutable_elements<int64_t>(), 1);
  bad.mutable_elements<int64_t>().back() = 0;
  const Module module = module_from(cases);
  EXPECT_THAT(error_message([&] { interpret(module.entries[0], {bad}); }), HasSubstr(failures[0]));
  for (const Variant& variant : variants_of(module, {})) {
    runtime::Context context(variant.model);
    for (size_t entry = 0; entry < cases.size(); ++entry) {
      EXPECT_THAT(error_message([&] { context.run(entry, {bad}); }), HasSubstr(failures[entry]));
      EXPECT_NO_THROW(context.run(entry, {good}));
    }
  }
}

TEST(Assertions, KeepTheirLoopAlive) {
  std::vector<Case> cases;
  add_checked(cases, "in a branch", [](Value x) { within_branch(x, assert_all_positive); });
  add_checked(cases, "in a branch under vmap",
              [](Value x) { for_each_element(x, [](Value each) { within_branch(each, assert_positive); }); });
  expect_checks(module_from(cases), {{1, 2, 3}});
}

TEST(Assertions, HoldForAnEmptyBatch) {
  Builder b;
  for_each_element(b.fill({DType::f32, {0}}, 0), assert_positive);
  EXPECT_NO_THROW(interpret(std::move(b).finish(), {}));
}

// As release 2d765e6 printed them, before any pass and after the last.
TEST(Assertions, AreMigratedFromUpdatesOfState) {
  const std::string first = R"(graph "forward" {
  symbol n in [0, 1000]
  signature {
    input "x" : int64[n]
    writes state ".assert#0: positive" : int64[1]
    writes state ".assert#1: any" : bool[1]
  }
  %0 = input "x" : int64[n]
  %1 = reduce %0 min axes 1 : int64[] <1>
  %2 = fill 0 : int64[]
  %3 = lt %2, %1 : bool[] <7>
  %4 = state ".assert#0: positive" data [0] : int64[1]
  %5 = bit_not %3 : bool[] <7>
  %6 = convert %5 : int64[] <7>
  %7 = update %4, %1, %6 strides [] index (extent 1, stride 1) : int64[1] <7>
  %8 = state ".assert#1: any" data [false] : bool[1]
  %9 = update %8, %3, %6 strides [] index (extent 1, stride 1) : bool[1] <9>
  write %4 = %7
  write %8 = %9
}
)";
  for (const bool is_fused : {false, true}) {
    std::string text = first;
    for (size_t at = 0; (at = text.find('<')) != text.npos;)
      text.replace(at, 3, is_fused ? "kernel %" + text.substr(at + 1, 1) : "");
    const Module module = parsed((is_fused ? "wootz-ir 1\nstage \"fuse\"\n" : "wootz-ir 1\n") + text);
    EXPECT_THAT(print(module), testing::AllOf(HasSubstr("\"any\" : bool[]"), Not(HasSubstr("state"))));
    expect_checks(module, {{1, 2}});
  }
}

}  // namespace assertion_tests
}  // namespace wootz::test
