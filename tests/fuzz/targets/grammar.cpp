// The input is a line that says "schema", "regex" or "grammar", and then one of those. A reply that the masks
// let through must be able to go on, and with a schema must be JSON.

#include <random>

#include "fuzz/target.hpp"
#include "language/chat/jinja/json.hpp"
#include "language/reply/reply_stream.hpp"
#include "language/vocabulary_file.hpp"
#include "wootz/error.hpp"

void wootz::fuzz::read_input(const Bytes& input) {
  using namespace language;
  static const Tokenizer tokenizer =
      test::VocabularyFile::scored({"ab", "\":", "12", "\"}", ",▁\""}).tokenizer();
  static ReplyStreams streams(tokenizer);
  const std::string_view kind = input.text().substr(0, input.text().find('\n'));
  const std::string source(input.text().substr(std::min(kind.size() + 1, input.text().size())));
  if (source.empty()) throw Error("there is no source");
  GenerateOptions options;
  (kind == "regex" ? options.regex : kind == "grammar" ? options.grammar : options.json_schema) = source;

  ReplyStream stream = std::move(streams.for_text(options, false)[0]);
  std::minstd_rand random(source.size());
  Reply reply;
  for (int i = 0; i < 100 && !reply.ending; ++i) {
    std::vector<float> logits(tokenizer.size());
    expect(stream.is_constrained(), "the grammar refused a token that its mask allowed");
    try {
      stream.constrain(logits);
    } catch (const Error& error) {
      expect(std::string_view(error.what()).find("no token") == std::string_view::npos,
             "the reply is at a dead end");
      throw;
    }
    Token token = static_cast<Token>(random() % logits.size());
    while (logits[token] != 0) token = (token + 1) % tokenizer.size();
    reply.ending = stream.push(token, reply);
  }
  if (!reply.ending || options.json_schema.empty()) return;
  try {
    jinja::parse_json(reply.text);
  } catch (const Error& error) {
    expect(false, error.what());
  }
}
