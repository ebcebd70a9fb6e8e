#include "language/chat/jinja/template.hpp"

#include <gmock/gmock.h>

#include <ctime>

#include "language/chat/jinja/json.hpp"
#include "support/error_message.hpp"

namespace wootz::jinja {
namespace {

using test::error_message;
using testing::HasSubstr;

Rendering render(std::string_view source, std::string_view json = "{}", const RenderOptions& options = {}) {
  return Template(source).render(parse_json(json).dict(), options);
}

std::string error_of(std::string_view source, const RenderOptions& options = {}) {
  return error_message([&] { render(source, "{}", options); });
}

std::string times(int count, std::string_view text) {
  std::string result;
  for (int i = 0; i < count; ++i) result += text;
  return result;
}

// The text, with each untrusted span between « and ».
std::string marked(std::string_view source, const Dict& variables) {
  const Rendering rendering = Template(source).render(variables);
  std::string result;
  for (const auto& [begin, end, origin] : rendering.spans) {
    const std::string span = rendering.text.substr(begin, end - begin);
    result += origin == Origin::trusted ? span : "«" + span + "»";
  }
  return result;
}

TEST(Template, KnowsWhereEachByteCameFrom) {
  Dict variables = parse_json(R"({"x": " <e>a ", "n": 60, "d": {"<e>": 1}, "p": "<%%s>"})").dict();
  variables.set("bos", trusted("<s>"));
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"{{ bos + x | trim + '<e>' }}", "<s>«<e>a»<e>"},
      {"{{ ('<s>' ~ x ~ '<s>')[1:-1].upper() }}", "S>« <E>A »<S"},
      {"{{ ('<s>' + x).split('e') | join('<j>') }}", "<s>« <»<j>«>a »"},
      {"{{ x.replace('a', '<r>') }}", "« <e>»<r>« »"},
      {"{{ x.partition('<e>') | join }}", "« <e>a »"},
      {"{{ '<s>%s<e>' % x }}{{ '<s>{}'.format(x) }}", "<s>« <e>a »<e><s>« <e>a »"},
      {"{{ p % () }}{{ strftime_now(p) }}", "«<%s><%s>»"},
      {"{{ '%c{:c}'.format(n) % n }}", "«<<»"},
      {"{{ [x, '<s>'] | tojson }}", "«[\" <e>a \", \"»<s>«\"]»"},
      {"{{ dict(d, **{'<e>': 2}) | first }}", "«<e>»"},
      {"{{ '<s>' | safe + x }}", "<s>« &lt;e&gt;a »"},
      {"{% macro f(a) %}<s>{{ a }}{% endmacro %}{% set y %}{{ f(x) }}<e>{% endset %}{{ y }}",
       "<s>« <e>a »<e>"},
      {"{% for _ in d %}<i{{ loop.index + 1 }}><i{{ n + 1 }}>{% endfor %}", "<i2><i«61»>"},
  };
  for (const auto& [source, expected] : cases) EXPECT_EQ(marked(source, variables), expected) << source;
}

TEST(Template, PassesInvalidBytesThrough) {
  Dict variables;
  variables.set("x", untrusted(" a\xff\xe2\x82 "));
  EXPECT_EQ(marked("{{ x | trim | upper }}{{ x | length }}", variables),
            "«A\xff\xe2\x82"
            "6»");
}

TEST(Template, FormatsTheTimeThatItIsGiven) {
  std::tm local{
      .tm_sec = 9, .tm_min = 5, .tm_hour = 14, .tm_mday = 3, .tm_mon = 6, .tm_year = 124, .tm_isdst = -1};
  const auto now =
      std::chrono::system_clock::from_time_t(std::mktime(&local)) + std::chrono::microseconds(42);
  EXPECT_EQ(render("{{ strftime_now('%d %b %Y, %A %-d %B %H:%M:%S.%f%z 100%%') }}", "{}", {.now = now}).text,
            "03 Jul 2024, Wednesday 3 July 14:05:09.000042 100%");
}

TEST(Template, ErrorsGiveTheLineAndTheCause) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"a\n\n{{ raise_exception('Roles must alternate') }}", "line 3: Roles must alternate"},
      {"{% macro f() %}\n{{ x.y }}{% endmacro %}\n{{ f() }}", "line 2: `x` is undefined"},
      {"{% if x %}\n{% endfor %}", "line 2: unexpected tag `endfor` before `endif`"},
      {"\n{{ 1 + }}", "line 2: expected an expression, but found `}}`"},
      {"{{ 1 | nope }}", "line 1: there is no filter `nope`"},
      {"{{ 'a' + none }}", "line 1: `+` does not apply to str and None"},
      {"{{ [].append(1) }}", "line 1: `append` would change a list, which a template may not do"},
      {"{{ 'a' | urlize }}", "line 1: `urlize` is not supported"},
      {"{{ 2 ** 63 }}", "line 1: integers beyond 64 bits are not supported"},
      {"{{ 9223372036854775808 }}", "line 1: integers beyond 64 bits are not supported"},
      {"{{ raise_exception('\\x1b[2J') }}", "line 1: \\x1b[2J"},
  };
  for (const auto& [source, expected] : cases) EXPECT_EQ(error_of(source), expected);
}

TEST(Template, ReachesNoFile) {
  for (const char* tag : {"include 'a'", "import 'a' as a", "from 'a' import b", "extends 'a'"}) {
    EXPECT_THAT(error_of("{% " + std::string(tag) + " %}"), HasSubstr("cannot read files"));
  }
}

TEST(Template, RefusesASourceThatIsTooLongOrDeep) {
  EXPECT_THAT(error_of(std::string(limits::template_source_bytes + 1, 'a')),
              HasSubstr("more than the limit"));
  for (const char* opening :
       {"(", "[", "-", "not ", "1 + ", "a.", "f(", "a | ", "1 if 1 else ", "a[", "1 is eq "}) {
    const std::string source = "{{ " + times(2000, opening) + "1 }}";
    EXPECT_THAT(error_of(source), testing::ContainsRegex("nests deeper|cannot be chained")) << opening;
  }
  EXPECT_THAT(error_of(times(2000, "{% if 1 %}")), HasSubstr("nests deeper"));
  EXPECT_THAT(error_of("{% set " + times(2000, "(")), HasSubstr("nests deeper"));
}

TEST(Template, RefusesEndlessRecursion) {
  for (const char* source :
       {"{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "{% macro f(a=f()) %}{% endmacro %}{{ f() }}",
        "{% for a in [1] recursive %}{{ loop([1]) }}{% endfor %}",
        "{% set n = namespace() %}{% set n.a = [n] %}{{ n }}"}) {
    EXPECT_THAT(error_of(source), HasSubstr("recurses deeper than the limit")) << source;
  }
}

// Sets `n.a` to the expression again and again.
std::string repeatedly(std::string_view expression, std::string_view start = "[]",
                       std::string_view after = "", int count = 20000) {
  return "{% set n = namespace(a=" + std::string(start) + ") %}{% for _ in range(" + std::to_string(count) +
         ") %}{% set n.a = " + std::string(expression) + " %}{% endfor %}" + std::string(after);
}

TEST(Template, RefusesValuesThatNestTooDeeply) {
  for (const char* wrapped :
       {"[n.a]", "{1: n.a}", "n.a | select", "[n.a].copy", "cycler(n.a)", "joiner(n.a)", "[1] + [n.a]"}) {
    EXPECT_THAT(error_of(repeatedly(wrapped)), HasSubstr("values nest deeper")) << wrapped;
  }
  EXPECT_THAT(error_message([] { parse_json(times(100000, "[")); }), HasSubstr("nests deeper"));
}

TEST(Template, DestroysLongChainsOfNamespacesWithoutRecursing) {
  EXPECT_EQ(render(repeatedly("namespace(next=n.a, first=n)", "none", "done", 50000)).text, "done");
}

TEST(Template, RefusesTooManySteps) {
  const std::string long_text = "{% set s = 'a' * 100000 %}";
  for (const std::string& source : {
           std::string("{% for a in range(1000) %}{% for b in range(1000) %}{% endfor %}{% endfor %}"),
           std::string("{{ [0] * 10 ** 12 }}"),
           long_text + repeatedly("'b' in s", "0", "", 1000),
           long_text + repeatedly("s | upper", "0", "", 1000),
           repeatedly("[n.a, n.a]", "[]", "{{ n.a }}", 100),
           repeatedly("(n.a, n.a)", "()", "{{ {n.a: 1} }}", 100),
           repeatedly("[[n.a[0], n.a[0]], [n.a[1], n.a[1]]]", "[[1], [1]]", "{{ n.a[0] == n.a[1] }}", 100),
       }) {
    EXPECT_THAT(error_of(source, {.steps = 100000}), HasSubstr("more than the limit of 100000 steps"))
        << source;
  }
  EXPECT_THAT(error_of("{{ range(100001) }}"), HasSubstr("limit of 100000 items"));
}

TEST(Template, RefusesTooMuchMemoryOrOutput) {
  const RenderOptions small{.memory_bytes = 1 << 20};
  for (const char* grown : {"n.a + n.a", "n.a + ['a' * 1000]", "[namespace(a=n.a)]"}) {
    EXPECT_THAT(error_of(repeatedly(grown, "[1]"), small), HasSubstr("bytes of memory")) << grown;
  }
  EXPECT_THAT(error_of("{{ ('a' ~ none) * 20000 }}", small), HasSubstr("bytes of memory"));  // In its spans.
  // What is released does not count.
  EXPECT_EQ(render(repeatedly("namespace(a='a' * 1000)", "0", "done", 2000), "{}", small).text, "done");
  for (const char* source : {"{{ 'a' * 10 ** 15 }}", "{{ '%999999999999d' % 1 }}"}) {
    EXPECT_THAT(error_of(source), HasSubstr("longer than the limit")) << source;
  }
}

TEST(Template, TakesLinearTimeForALongConversation) {
  const Template gathering(
      "{% set n = namespace(text='', list=[]) %}{% for m in messages %}"
      "{% set n.text = n.text + '<s>' + m.content | trim %}{% set n.list = n.list + [m] %}"
      "{{ messages[loop.index:] | first }}{% endfor %}{{ n.text }}");
  const auto steps = [&](int count) {
    const std::string message = R"({"content": ")" + times(50, "é ") + R"("})";
    return gathering
        .render(parse_json(R"({"messages": [)" + times(count - 1, message + ",") + message + "]}").dict())
        .steps;
  };
  EXPECT_LT(steps(2000), 11 * steps(200));
}

TEST(Json, ReadsAsPythonDoes) {
  EXPECT_EQ(
      render("{{ x }} {{ x | tojson }}", R"({"x": {"z": 1.0, "a": [1e2, -0, "\ud83d\ude00"], "z": 2.0}})")
          .text,
      R"({'z': 2.0, 'a': [100.0, 0, '😀']} {"z": 2.0, "a": [100.0, 0, "😀"]})");
  EXPECT_EQ(render("{{ x | tojson }}", R"({"x": [18446744073709551615, -100000000000000000000]})").text,
            "[18446744073709551615, -100000000000000000000]");
  EXPECT_THAT(error_message([] { parse_json("[1,\n]"); }),
              HasSubstr("not valid JSON: parse error at line 2"));
}

}  // namespace
}  // namespace wootz::jinja
