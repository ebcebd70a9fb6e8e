#include "compiler/ir/text/parser.hpp"

#include <gmock/gmock.h>

#include <random>

#include "base/file.hpp"
#include "compiler/ir/arrays.hpp"
#include "compiler/ir/assumptions.hpp"
#include "compiler/ir/interpreter.hpp"
#include "compiler/ir/text/literal.hpp"
#include "compiler/ir/text/printer.hpp"
#include "compiler/ops/builder.hpp"
#include "support/error_message.hpp"
#include "support/mutation.hpp"
#include "support/scratch_folder.hpp"

namespace wootz::ir {
namespace {

using namespace ops;

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

const std::string version1_folder = WOOTZ_SOURCE_DIR "/tests/compiler/ir/version1";

std::string version1_text() { return std::string(read_file(version1_folder + "/everything.wir").text()); }

Module parsed(std::string_view text) {
  WeightStore weights(version1_folder);
  return parse(text, "a.wir", weights);
}

std::string error_of(std::string_view text) {
  return test::error_message([&] { parsed(text); });
}

// The body starts on line 6.
std::string in_graph(const std::string& body) {
  return "wootz-ir 1\ngraph \"g\" {\nsymbol n in [0, 64]\n%x = input \"x\" : float32[4]\n"
         "%v = input \"v\" : float32[n]\n" +
         body + "\n}\n";
}

std::string replaced(std::string text, std::string_view old, std::string_view with) {
  invariant(text.find(old) != std::string::npos, "there is something to replace");
  for (size_t at = 0; (at = text.find(old, at)) != std::string::npos; at += with.size())
    text.replace(at, old.size(), with);
  return text;
}

// What reading it adds.
std::string version1_upgraded() {
  return replaced(replaced(version1_text(), "wootz-ir 1", "wootz-ir 2"), R"(module "block.0")",
                  R"(module "block.0" layer "block.0")");
}

// Never edit this file: it stands for the text that users have kept.
TEST(Parser, ReadsVersion1) {
  const Module module = parsed(version1_text());
  EXPECT_EQ(print(module), version1_upgraded());
  EXPECT_EQ(module.stage, "remove-dead-code");

  const Graph& graph = module.entries[0];
  std::vector<Array> inputs{test::counting({1, 4}), test::int64s({2}, {0, 0})};
  StateValues state;
  const std::vector<Array> outputs = interpret(graph, inputs, state);
  // The rows are 0.5 0 1 2 3, then 0.5 and four times 104, then five times 0.5.
  EXPECT_THAT(test::values_of(outputs[0]), ElementsAre(7 + 416.5 + 2.5));
  EXPECT_THAT(test::values_of(inputs[0]), testing::Each(104));
  EXPECT_EQ(state.at("cache").elements<float>()[1], 104);
  EXPECT_EQ(graph.outputs[1].name, "naïve \"name\"\n");
  EXPECT_EQ(graph.provenance->describe(graph[6].origin), "#1 add (aten.add.Tensor) at app/model.py:12");
  EXPECT_EQ(graph.provenance->sources_of({graph[8].origin}).size(), 9U);
  EXPECT_EQ(graph.provenance, module.entries[1].provenance);
}

TEST(Parser, TheManualsExampleRunsAndItNamesEveryOperation) {
  const std::string page(read_file(WOOTZ_SOURCE_DIR "/docs/reference/ir.md").text());
  const size_t start = page.find("```wir\n") + 7;
  const std::string example = page.substr(start, page.find("```", start) - start);
  EXPECT_THAT(test::values_of(interpret(parsed(example).entries[0], {test::floats({1, 2}, {1, 2})})[0]),
              ElementsAre(9.5, 0, 15));
  EXPECT_THAT(page, HasSubstr(error_of(replaced(example, "add", "ad")).substr(1)));

  for (const ScalarOpInfo& op : scalar_ops()) EXPECT_THAT(page, HasSubstr(fmt::format("`{}`", op.name)));
  const auto expect_rows = [&]<class... Primitive>(const std::variant<Primitive...>&) {
    for (const Op& op : {Op(Primitive{})...})
      EXPECT_THAT(page, HasSubstr(fmt::format("\n| `{}` |", name_of(op))));
  };
  expect_rows(Op());
}

TEST(Parser, TakesTextAsEditorsSaveIt) {
  const std::string text = version1_upgraded();
  for (const std::string& variant :
       {replaced(text, "\n", "\r\n"), "\xef\xbb\xbf" + text, replaced(text, "  ", "\t"),
        replaced(text, "  ", "\u00a0"), text.substr(0, text.size() - 1),
        "; A note.\n\n" + replaced(text, "\n", " ; }\n\n"), replaced(replaced(text, " : ", ":"), " = ", "="),
        replaced(text, "%6", "%sum")}) {
    EXPECT_TRUE(is_ir_text(variant));
    EXPECT_EQ(print(parsed(variant)), text);
  }
  EXPECT_FALSE(is_ir_text(""));
  EXPECT_FALSE(is_ir_text("PK\3\4"));
  EXPECT_FALSE(is_ir_text("graphs are fun"));
}

TEST(Parser, ShowsTheLineAndACaret) {
  EXPECT_EQ(error_of(in_graph("\t%y = input \"é\\x41\" : flaot32[4]\r")),
            "a.wir:6:23: 'flaot32' is not a dtype; did you mean 'float32'?\n"
            " %y = input \"é\\x41\" : flaot32[4]\n"
            "                      ^");
  const std::string error = error_of(in_graph("%y = input \"\x1b" + std::string(9000, 'a') + "\" ?"));
  EXPECT_THAT(error, StartsWith("a.wir:6:9016: expected an attribute of input, but found '?'\n...aaa"));
  EXPECT_LT(error.size(), 300U);
  EXPECT_THAT(error_of(in_graph("\x1b[2J")), testing::Not(HasSubstr("\x1b")));
}

TEST(Parser, PlacesMistakesInAGraph) {
  // A backquote marks where the caret belongs.
  const std::pair<std::string, std::string> cases[] = {
      {"%y = `ad %x, %x : float32[4]", "'ad' is not an operation; did you mean 'add'?"},
      {"`ouput \"y\" = %x", "did you mean 'output'?"},
      {"%y = view %x `stride [1] : float32[4]", "not an attribute of view; did you mean 'strides'?"},
      {"%y = neg %x : float32[4] `form #1", "did you mean 'from'?"},
      {"%y = neg `%xx : float32[4]", "there is no node '%xx' before this line; did you mean '%x'?"},
      {"%y = neg `%y : float32[4]", "there is no node '%y'"},
      {"`%x = iota : int64[4]", "there is already a node '%x'"},
      {"%y = add %x `%x : float32[4]", "expected ',', but found '%x'"},
      {"%y = neg %x`", "expected ':', but the line ends"},
      {"%y = neg %x : float32[4`", "expected ',' or ']'"},
      {"%y = neg %x : float32[4] `# note", "a comment starts with ';'"},
      {"%y = view %x `: float32[4]", "view needs the attribute 'strides'"},
      {"%y = view %x strides [1] `strides [1] : float32[4]", "'strides' is given twice"},
      {"%y = iota : int64[`m]", "there is no symbol 'm'; did you mean 'n'?"},
      {"%y = iota : int64[`99999999999999999999]", "is not between"},
      {"%y = iota : int64[`4x]", "'4x' is not an integer"},
      {"%y = iota : int64[n `// 0]", "divided by zero"},
      {"%y = iota : int64[4611686018427387904 `* 2]", "does not fit 64 bits"},
      {"%y = fill `256 : uint8[]", "'256' is not a value of uint8"},
      {"%y = fill `1.5 : int32[]", "'1.5' is not a value of int32"},
      {"%y = fill `1e39 : float32[]", "is not a value of float32"},
      {"%y = fill `70000 : float16[]", "is not a value of float16"},
      {"%y = fill `nan(0x0) : float32[]", "is not a value of float32"},
      {"%y = constant \"c\" `data [1, 2] : float32[3]", "float32[3] has 3 elements, but the data has 2"},
      {"%y = constant \"c\" `data [1] : float32[n]", "must have fixed sizes"},
      {"%y = constant \"c\" hash `abc : float32[3]", "32 hexadecimal digits"},
      {"%y = constant \"c\" `hash " + std::string(32, '0') + " : float32[3]", "/weights/0000"},
      {"%y = input `\"y : float32[4]", "this string is not closed"},
      {R"(%y = input "a`\b" : float32[4])", "a backslash must start"},
      {"symbol `n in [1, 2]", "declared twice"},
      {"symbol m in [3, `2]", "is not between 3 and"},
      {"symbol `m in [1, 2]", "no input has an axis that gives the symbol 'm'"},
      {"guard `n < 0", "this guard can never hold"},
      {"%y = `add %x : float32[4]", "invalid add: it has 1 operands, not 2"},
      {"%y = `neg %x : float32[5]", "operand 0 is float32[4], but must be float32[5]"},
      {"%y = `view %x strides [1] offset 1 : float32[4]", "position 4 is outside float32[4]"},
      {"%y = neg %x : float32[4] kernel `%x", "'%x' is not the last node of a kernel"},
      {"%y = iota : int64[4] kernel `%y", "iota needs no code"},
      {"%y = neg %x : float32[4] from `#0", "the 'sources' block has no #0"},
      {"%y = iota : int64[4]\nwrite `%y = %y", "only an input or state"},
      {"%y = iota : int64[4]\nwrite %x = `%y", "the written value is int64[4], but must be float32[4]"},
      {"write %x = %x\nwrite `%x = %x", "written twice"},
      {"%a = state \"s\" data [1] : int8[]\n%b = `state \"s\" data [1] : int8[]",
       "already has a node for 's'"},
      {"values {\n#0 = %x `shape [5] strides [1]\n}", "position 4 is outside"},
      {"}\ngraph `\"g\" {", "there is already a graph"},
      {"}\nsources {\n`#1 = \"a\"", "expected #0"},
      {"}\nsources {\n#0 = \"a\" stack `0", "there is no stack 0"},
      {"}\nsources {\n#0 = \"a\"\n@0 = #0, `@0", "has no @0 before this"},
  };
  for (const auto& [body, message] : cases) {
    const std::string marked = in_graph(body);
    const std::string before = marked.substr(0, marked.find('`'));
    const std::string error = error_of(replaced(marked, "`", ""));
    EXPECT_THAT(error, StartsWith(fmt::format("a.wir:{}:{}: ", std::ranges::count(before, '\n') + 1,
                                              before.size() - before.rfind('\n'))));
    EXPECT_THAT(error, HasSubstr(message));
  }
}

TEST(Parser, PlacesMistakesInAFile) {
  EXPECT_THAT(error_of("graph \"g\" {\n}"), StartsWith("a.wir:1:1: expected 'wootz-ir 2' first"));
  EXPECT_THAT(error_of("wootz-ir 3\n<new>"),
              StartsWith("a.wir:1:10: this text has version 3, but this release reads up to version 2"));
  EXPECT_THAT(error_of("wootz-ir 1\n"), StartsWith("a.wir:2:1: expected a graph, but the file ends"));
  EXPECT_THAT(error_of("wootz-ir 1\ngraph \"g\" {\n"), StartsWith("a.wir:2:11: this '{' is never closed"));
  const std::string utf16("\xff\xfew\0o\0o\0t\0z\0", 12);
  EXPECT_TRUE(is_ir_text(utf16));
  EXPECT_THAT(error_of(utf16), HasSubstr("save it as UTF-8"));
}

TEST(Parser, RefusesAChangedSignature) {
  const auto error_after = [](std::string_view old, std::string_view with) {
    return error_of(replaced(version1_text(), old, with));
  };
  EXPECT_THAT(error_after("output \"total\" = %12", "output \"total\" = %7"),
              StartsWith(R"(a.wir:9:5: the graph does not match its signature: it has output "total" : )"
                         R"(float32[2] in place of output "total" : float32[].)"));
  EXPECT_THAT(error_after("= input \"rows\"", "= input \"r\""),
              HasSubstr(R"(it has input "r" : int64[2] in)"));
  EXPECT_THAT(error_after("write %0 = %6", ""), HasSubstr(R"(it no longer has writes input "x")"));
  EXPECT_THAT(error_after("write %2 = %8", ""), HasSubstr(R"(it no longer has writes state "cache")"));
  EXPECT_THAT(error_after("write %0 = %6", "write %0 = %6\n%more = input \"z\" : bool[]"),
              HasSubstr(R"(it also has input "z" : bool[])"));
  EXPECT_EQ(error_after("write %2 = %8\n  write %0 = %6", "write %0 = %6\nwrite %2 = %8"), "(no error)");
}

TEST(Parser, TheValueOfADeletedNodeIsFused) {
  const Module module = parsed(in_graph("values {\n#0 = %gone\n}") + "sources {\n#0 = \"a\"\n}");
  EXPECT_EQ(module.entries[0].values.at(0).place.status, ValueStatus::fused);
}

TEST(Parser, BoundsSizeExpressions) {
  const auto error_of_size = [](const std::string& size) {
    return error_of(in_graph("%y = fill_size " + size + " : int64[]"));
  };
  EXPECT_THAT(error_of_size(std::string(100000, '(')), HasSubstr("nested too deeply"));
  EXPECT_THAT(error_of_size(std::string(100000, '-')), HasSubstr("nested too deeply"));
  std::string size = "n";
  for (int i = 0; i < 40; ++i) size = "(" + size + ") % 7 * (n*n + n + 1)";
  EXPECT_THAT(error_of_size(size), HasSubstr("too large when it is multiplied out"));
  std::string chain = "n";
  for (int i = 0; i < 50000; ++i) chain += " // n";
  EXPECT_THAT(error_of_size(chain), HasSubstr("nested too deeply"));
}

TEST(Parser, RefusesTheFirstBodyThatLiesTooDeep) {
  std::string text = "wootz-ir 1\n";
  for (int i = 0; i < 1000; ++i) {
    text += fmt::format("body {} {{\n%a = fill false : bool[]\n", i);
    if (i > 0) text += fmt::format("%b = loop %a body {} carries 0 : uint8[0]\n", i - 1);
    text += "output \"again\" = %a\n}\n";
  }
  EXPECT_THAT(error_of(text), HasSubstr("loops and branches lie more than 32 deep\nbody 32 {"));
}

TEST(RoundTrip, RandomSizes) {
  const Size n = Size::symbol("n", {0, INT64_MAX});
  const Size m = Size::symbol("m", {1, 64});
  std::mt19937 random(1);
  for (int trial = 0; trial < 300; ++trial) {
    std::vector<Size> sizes{n, m, -3, 2, 5, 16};
    Builder builder;
    builder.input("x", {DType::f32, {n, m}});
    builder.add(FillSize{max(n + INT64_MIN, 0)}, {}, {DType::i64, {}});
    for (int step = 0; step < 8; ++step) {
      const auto op = static_cast<SizeOp>(random() % 8);
      const Size a = sizes[random() % sizes.size()];
      const Size b = sizes[random() % sizes.size()];
      sizes.push_back(b == 0 ? a : apply(op, a, b));
      builder.add(FillSize{sizes.back()}, {}, {DType::i64, {}});
      if (!sizes.back().is_static()) builder.guard(step % 2 == 0 ? sizes.back() : 1 - sizes.back(), "");
    }
    const Graph graph = std::move(builder).finish();
    const Graph again = parsed(print(graph)).entries[0];
    ASSERT_TRUE(same_computation(again, graph)) << print(graph);
    ASSERT_TRUE(std::ranges::equal(again.guards, graph.guards, {}, &Guard::condition, &Guard::condition));
  }
}

TEST(RoundTrip, EveryBitOfAnElement) {
  std::mt19937_64 random(1);
  for (const DType dtype : all_dtypes) {
    const text::Bits mask = dtype == DType::boolean ? 1 : ~uint64_t{0} >> (64 - 8 * byte_size(dtype));
    for (uint64_t i = 0; i < 65536; ++i) {
      const text::Bits high = i << (8 * std::max<int64_t>(byte_size(dtype) - 2, 0));
      const text::Bits bits = (byte_size(dtype) <= 2 ? i : high | (random() & mask >> 16)) & mask;
      const std::string spelling = text::spell_literal(dtype, bits);
      ASSERT_EQ(text::read_literal(dtype, spelling), bits) << spelling;
    }
  }
}

TEST(RoundTrip, LargeWeightsAreStoredOnceAndChecked) {
  const test::ScratchFolder folder;
  WeightStore weights(folder.path());
  Builder builder;
  builder.constant("a", test::counting({33}));
  builder.constant("b", test::counting({33}));
  const Module module{{std::move(builder).finish()}};
  const std::string text = print(module, weights);
  EXPECT_EQ(text, print(module));

  const Graph graph = parse(text, "a.wir", weights).entries[0];
  EXPECT_EQ(graph[0].op, graph[1].op);
  EXPECT_EQ(test::values_of(graph[0].as<Constant>()->data), test::values_of(test::counting({33})));
  EXPECT_THAT(test::error_message([&] { parse(replaced(text, "[33]", "[34]"), "a.wir", weights); }),
              HasSubstr("its data has 132 bytes"));

  folder.add("weights/" + to_string(hash128(test::counting({33}).bytes.text())), std::string(132, 'x'));
  WeightStore damaged(folder.path());
  EXPECT_THAT(test::error_message([&] { parse(text, "a.wir", damaged); }), HasSubstr("is damaged"));
}

// A chain of negations, where `next_origin` makes each origin from a new source and those before it.
template <class NextOrigin>
Graph chain(size_t length, const NextOrigin& next_origin) {
  Builder builder;
  Value x = builder.input("x", {DType::f32, {}});
  std::vector<Origin> origins{Origin::none};
  for (size_t i = 0; i < length; ++i) {
    origins.push_back(next_origin(builder.provenance(), builder.provenance().add({"neg"}), origins));
    builder.set_origin(origins.back());
    x = builder.add(Pointwise{ScalarOp::neg}, {x}, x.type());
  }
  return std::move(builder).finish();
}

TEST(RoundTrip, TextIsLinearThoughEachOriginContainsTheLast) {
  constexpr size_t length = 30000;
  const std::string text = print(chain(length, [](Provenance& provenance, Origin own, const auto& earlier) {
    return provenance.merge(own, earlier.back());
  }));
  EXPECT_LT(text.size(), 150 * length);
  const Graph graph = parsed(text).entries[0];
  EXPECT_TRUE(print(graph) == text);
  EXPECT_EQ(graph.provenance->sources_of({graph.nodes.back().origin}).size(), length);
}

TEST(RoundTrip, RandomOrigins) {
  for (uint32_t seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    Graph graph = chain(60, [&](Provenance& provenance, Origin own, const auto& earlier) {
      const auto any = [&] { return earlier[random() % earlier.size()]; };
      const Origin other = any();
      return provenance.merge(random() % 4 == 0 ? Origin::none : provenance.merge(other, own), any());
    });
    for (Node& node : graph.nodes) node.origin = random() % 3 == 0 ? node.origin : Origin::none;
    const Graph again = parsed(print(graph)).entries[0];
    ASSERT_EQ(print(again), print(graph));
    for (const NodeId id : graph.forwards()) {
      EXPECT_EQ(again.provenance->sources_of({again[id].origin}),
                graph.provenance->sources_of({graph[id].origin}));
      EXPECT_EQ(again.provenance->main_source(again[id].origin),
                graph.provenance->main_source(graph[id].origin));
    }
  }
}

TEST(Parser, MutatedTextIsRefusedWithAPlaceOrRoundTrips) {
  const std::string original = version1_text();
  int accepted = 0;
  for (uint32_t seed = 0; seed < 2000; ++seed) {
    const std::string text = test::mutated(original, seed);
    std::string printed;
    try {
      printed = print(parsed(text));
    } catch (const Error& error) {
      ASSERT_THAT(error.what(), testing::MatchesRegex("a.wir:[0-9]+:[0-9]+: [^\n]+\n[^\n]*\n *\\^")) << text;
      continue;
    }
    ASSERT_EQ(print(parsed(printed)), printed);
    ++accepted;
  }
  EXPECT_GT(accepted, 50);
}

// The sizes from 0 to 8 that the guards let through.
std::vector<int64_t> accepted_sizes(const std::string& body) {
  Module module = parsed(in_graph(body));
  guard_assumptions(module);
  const size_t count = module.entries[0].guards.size();
  guard_assumptions(module);
  EXPECT_EQ(module.entries[0].guards.size(), count);
  std::vector<int64_t> accepted;
  for (int64_t n = 0; n <= 8; ++n) {
    const auto holds = [&](const Guard& guard) { return evaluate(guard.condition, {{"n", n}}) != 0; };
    if (std::ranges::all_of(module.entries[0].guards, holds)) accepted.push_back(n);
  }
  return accepted;
}

TEST(Assumptions, BecomeGuardsThatAcceptJustTheValidCalls) {
  EXPECT_THAT(accepted_sizes("%y = neg %v : float32[n]"), testing::SizeIs(9));
  EXPECT_THAT(accepted_sizes("%y = add %x, %v : float32[4]"), ElementsAre(4));
  EXPECT_THAT(accepted_sizes("guard n > 1\nguard 5 >= n\nguard n != 3"), ElementsAre(2, 4, 5));
  EXPECT_THAT(accepted_sizes("write %x = %v"), ElementsAre(4));
  EXPECT_THAT(accepted_sizes("%y = concat %x, %v axis 0 : float32[7]"), ElementsAre(3));
  EXPECT_THAT(accepted_sizes("%y = iota : int64[2 - n]"), ElementsAre(0, 1, 2));
  EXPECT_THAT(accepted_sizes("%y = pad %x before [n - 7] after [0] value 0 : float32[n - 3]"),
              ElementsAre(7, 8));
  EXPECT_THAT(accepted_sizes("%y = view %x strides [1] : float32[n]"), ElementsAre(0, 1, 2, 3, 4));
  EXPECT_THAT(accepted_sizes("%y = view %x strides [1] offset 9 : float32[n]"), ElementsAre(0));
  EXPECT_THAT(accepted_sizes("%y = view %x strides [n - 4] offset 2 : float32[2]"), ElementsAre(2, 3, 4, 5));
  EXPECT_THAT(accepted_sizes("%y = update %v, %x strides [2] : float32[n]"), ElementsAre(7, 8));
  EXPECT_THAT(accepted_sizes("%i = iota : int64[2]\n"
                             "%y = gather %x, %i strides [0] index (extent n, stride 1) : float32[2]"),
              ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(accepted_sizes("%i = fill 0 : float32[1, 1, 1, n]\n%w = fill 0 : float32[4, n // 4, 1]\n"
                             "%y = conv %i, %w window [1, 1] groups 4 : float32[1, 1, 1, 4]"),
              ElementsAre(0, 4, 8));
  EXPECT_THAT(accepted_sizes("%q = fill 0 : float32[1, n, 1, 1]\n%k = fill 0 : float32[1, 3, 1, 1]\n"
                             "%y = attention %q, %k, %k scale 1 : float32[1, 1, n, 1]"),
              ElementsAre(0, 3, 6));
  EXPECT_THAT(test::error_message([] {
                accepted_sizes(
                    "%i = iota : int64[2]\n"
                    "%y = gather %x, %i strides [0] index (extent 0, stride 1) : float32[2]");
              }),
              HasSubstr("%3 = gather : float32[2]: it must stay inside its operand, which can never hold"));
}

}  // namespace
}  // namespace wootz::ir
