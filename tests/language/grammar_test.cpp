// tests/python/test_forms.py and test_tools.py compare what grammars admit with other libraries.

#include <gmock/gmock.h>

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
