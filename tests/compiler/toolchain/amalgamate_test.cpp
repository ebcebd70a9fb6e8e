#include "compiler/toolchain/amalgamate.hpp"

#include <gmock/gmock.h>

#include <random>

namespace wootz::toolchain {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

std::string with_header(std::string_view header, const std::string& code) {
  const Header headers[] = {{"a.hpp", header}};
  return amalgamate({"unit.cpp", "#include \"a.hpp\"\n" + code}, headers);
}

TEST(Amalgamate, FindsTheNameOfEachFormOfDeclaration) {
  for (const std::string declaration : {
           "inline int it(int a = int{1}) { if (a) { return '}'; } return 0; }",
           "template <class T, bool b = (1 > 2)> [[gnu::cold]] __attribute__((pure)) Vec<T> it(T) {}",
           "template <> INLINE Raw<Lane<f32>> it<f32>(f32) { asm(\"}\\\"\"); }",
           "inline auto it() -> Vec<f32> { return {}; }",
           "struct [[gnu::packed]] it : Base<1> { int x; };",
           "template <int... n> struct it<0, n...> {};",
           "template <Format f> requires(f.has()) && Small<f> struct it<f> {};",
           "class alignas(64) it final {};",
           "enum class it : u16 {};",
           "inline constexpr Some it{1'000};",
           "inline constexpr int it[] = {1, 2};",
           "template <class T> inline constexpr bool it = sizeof(T) < 4;",
           "inline constexpr auto it = [] { return 1; }();",
           "using it = Choose<a, b>;",
           "using isa::it;",
           "extern template struct it<f32>;",
       }) {
    const std::string header = "namespace n {\n" + declaration + "\ninline int next() {}\n}\n";
    EXPECT_THAT(with_header(header, "it"), AllOf(HasSubstr(declaration), Not(HasSubstr("next"))));
    EXPECT_THAT(with_header(header, "next"),
                AllOf(HasSubstr("namespace n {\n#line 2 \"a.hpp\"\n\ninline int next() {}\n}")));
  }
}

TEST(Amalgamate, KeepsWhatCanBeUsedWithoutItsName) {
  for (const std::string declaration : {
           "inline bool operator<(A a, A b) { return helper(); }",
           "extern \"C\" void* memset(void*) { helper(); }",
           "template <class T> const int Table<T>::all = helper();",
           "template struct Table<helper>;",
           "enum { first = helper() };",
           "static_assert(helper());",
           "#define CALL \\\n helper()",
       }) {
    EXPECT_THAT(with_header("int helper();\n" + declaration + "\nint other();", ""),
                AllOf(HasSubstr(declaration), HasSubstr("int helper();"), Not(HasSubstr("other"))));
  }
}

TEST(Amalgamate, FollowsUsesButNotMembersOrComments) {
  const std::string header = R"(
    namespace math { int deep(); int deep(float); }
    int in_comment(); int in_text(); int member(); int of_class(); int array();
    int used(T x) { /* in_comment */ int array[] = {x.member, T::of_class, *"in_text"}; return math::deep(); })";
  const std::string text = with_header(header, "// in_comment\nint main() { used(); }");
  EXPECT_THAT(text, HasSubstr("int deep(); int deep(float);"));
  for (const std::string name : {"in_comment", "in_text", "member", "of_class", "array"})
    EXPECT_THAT(text, Not(HasSubstr("int " + name + "();")));
}

TEST(Amalgamate, LosesNoneOfAUnitHoweverMalformed) {
  const std::string_view parts[] = {
      "(", ")",  "{",  "}",   "[",     "]",          "<",        ">",        "::",     ";",  "=", "\"",
      "'", "\\", "\n", "#if", "/* */", "namespace ", "operator", "template", "using ", "x ", "1."};
  for (unsigned seed = 0; seed < 2000; ++seed) {
    std::mt19937 random(seed);
    std::string unit;
    for (unsigned i = random() % 20; i > 0; --i) unit += parts[random() % std::size(parts)];
    unit += "end";
    ASSERT_EQ(amalgamate({"unit.cpp", unit}, {}), "\n#line 1 \"unit.cpp\"\n" + unit) << seed;
  }
}

}  // namespace
}  // namespace wootz::toolchain
