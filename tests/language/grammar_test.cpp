// tests/python/test_forms.py and test_tools.py compare what grammars admit with other libraries.

#include <gmock/gmock.h>

#include <random>
#include <set>
#include <thread>

#include "language/grammar/limits.hpp"
#include "language/grammar/matcher.hpp"
#include "language/grammar/regex.hpp"
#include "language/reply/reply_stream.hpp"
#include "language/vocabulary_file.hpp"

namespace wootz::language {
namespace {

TEST(Grammars, TheLatestAreKeptAndNoMore) {
  const GrammarCompiler compiler(test::VocabularyFile::scored().tokenizer());
  const auto compile = [&](const std::string& regex) {
    Grammar grammar;
    return compiler.compile(grammar, add_regex(grammar, regex));
  };
  const auto often = compile("a+"), once = compile("b+");
  for (size_t i = 0; i < limits::cached_grammars; ++i) {
    compile(std::to_string(i));
    EXPECT_EQ(compile("a+"), often);
  }
  EXPECT_EQ(compiler.cached_grammars(), limits::cached_grammars);
  EXPECT_NE(compile("b+"), once);
}

TEST(Grammars, ThreadsShareThem) {
  const Tokenizer tokenizer = test::VocabularyFile::scored().tokenizer();
  ReplyStreams streams(tokenizer);
  std::vector<std::jthread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&, text = fmt::format("text {}", i % 2)] {
      for (ReplyStream& stream : streams.for_text({.n = 2, .regex = text}, false)) {
        Reply reply;
        while (!reply.ending) {
          std::vector<float> logits(tokenizer.size());
          stream.constrain(logits);
          ASSERT_EQ(std::ranges::count(logits, 0), 1);
          reply.ending =
              stream.push(static_cast<Token>(std::ranges::find(logits, 0) - logits.begin()), reply);
        }
        EXPECT_EQ(reply.text, text);
      }
    });
  }
}

// A mask comes from shortcuts, ours and XGrammar's. Accepting a token takes none.
TEST(Grammars, AMaskHasExactlyTheTokensThatFit) {
  std::mt19937 random(1);
  std::set<std::string> pieces = {"al", "anal"};
  while (pieces.size() < 300) {
    std::string piece;
    for (size_t size = 2 + random() % 4; piece.size() < size;) piece += "alnx<\"1"[random() % 7];
    pieces.insert(piece);
  }
  test::VocabularyFile file = test::VocabularyFile::scored();
  for (const std::string& piece : pieces) file.add(piece);
  const Tokenizer tokenizer = file.tokenizer();
  const GrammarCompiler compiler(tokenizer);
  for (const char* regex :
       {"(analx|lanx1)+", R"(.{0,3}lax")", R"("[^"]{2,6}"a)", "([al]{1,200}x|n<)*", "(?!.*aa)[aln]+"}) {
    Grammar grammar;
    const auto compiled = compiler.compile(grammar, add_regex(grammar, regex));
    std::string text;
    for (int step = 0; step < 6; ++step) {
      const auto after_text = [&] {
        Matcher matcher(compiled);
        EXPECT_TRUE(matcher.accept(text));
        return matcher;
      };
      std::vector<float> logits(tokenizer.size());
      after_text().constrain(logits);
      std::vector<std::string> fitting;
      for (Token token = 0; token < tokenizer.size(); ++token) {
        if (tokenizer.is_special(token) || tokenizer.is_end(token)) continue;
        const std::string piece = tokenizer.piece(token);
        ASSERT_EQ(logits[token] == 0, after_text().accept(token)) << regex << ": " << text << '+' << piece;
        if (logits[token] == 0) fitting.push_back(piece);
      }
      if (!fitting.empty()) text += fitting[random() % fitting.size()];
    }
  }
}

TEST(Replies, TextIsHeldBackOnlyWhileItMayBeAMarker) {
  const GenerateOptions options = {.chat = {.chat_template = "{# <think> #}"}, .separate_reasoning = true};
  ReplyStream stream =
      std::move(ReplyStreams(test::VocabularyFile::scored().tokenizer()).for_chat(options, "<think>")[0]);
  std::vector<std::string> parts;
  for (const char byte : std::string_view("a</b</think>c<")) {
    Reply part;
    stream.push(test::VocabularyFile::byte_token(byte), part);
    if (!part.reasoning.empty() || !part.text.empty()) parts.push_back(part.reasoning + "|" + part.text);
  }
  EXPECT_THAT(parts, testing::ElementsAre("a|", "</b|", "|c", "|<"));
  EXPECT_EQ(stream.reasoning_tokens(), 12);
}

}  // namespace
}  // namespace wootz::language
