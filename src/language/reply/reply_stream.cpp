#include "language/reply/reply_stream.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "language/grammar/limits.hpp"
#include "language/grammar/steps.hpp"
#include "language/reply/reply_grammar.hpp"
#include "language/reply/reply_parser.hpp"

namespace wootz::language {

struct ReplyStream::State {
  Tokenizer tokenizer;
  std::shared_ptr<const ReplyLayout> layout;
  ReplyGrammars grammars;
  TextStream characters;
  ReplyParser parser;
  std::optional<Matcher> matcher = {};
  int64_t reasoning_tokens = 0;
};

ReplyStream::ReplyStream(State state) : state_(new State(std::move(state)), [](State* old) { delete old; }) {}

bool ReplyStream::is_constrained() const { return state_->matcher.has_value(); }

void ReplyStream::constrain(std::span<float> logits) {
  if (std::optional<Matcher>& matcher = state_->matcher) matcher->constrain(logits);
}

std::optional<Ending> ReplyStream::push(Token token, Reply& part) {
  State& state = *state_;
  if (state.tokenizer.is_end(token)) {
    finish(part);
    return state.parser.has_whole_call() ? Ending::tool_calls : Ending::end_token;
  }
  std::string piece;
  if (std::ranges::count(state.layout->markers, token) > 0) {
    piece = state.characters.finish() + spell_special(token);
    state.characters = TextStream(state.tokenizer);
  } else {
    piece = state.characters.push(token);
  }
  // Only a token that constrain() has ruled out is refused, and no grammar fits what follows it.
  if (state.matcher && !state.matcher->accept(token)) state.matcher.reset();

  const bool was_in_thought = state.parser.is_in_thought();
  if (const std::optional<ReplyParser::Opening> opening = state.parser.push(piece, part)) {
    if (const auto& grammar = opening->is_call ? state.grammars.from_call : state.grammars.from_thought) {
      // The token that ended the marker may have gone on with something else.
      if (Matcher next(grammar); next.accept(opening->since)) state.matcher = std::move(next);
    }
  }
  if (was_in_thought || state.parser.is_in_thought()) ++state.reasoning_tokens;
  return state.parser.stopped() ? std::optional(Ending::stop_string) : std::nullopt;
}

void ReplyStream::finish(Reply& part) {
  state_->parser.push(state_->characters.finish(), part);
  state_->parser.finish(part);
}

int64_t ReplyStream::reasoning_tokens() const { return state_->reasoning_tokens; }

ReplyStreams::ReplyStreams(Tokenizer tokenizer)
    : tokenizer_(std::move(tokenizer)), compiler_(std::make_shared<GrammarCompiler>(tokenizer_)) {}

std::vector<ReplyStream> ReplyStreams::for_text(const GenerateOptions& options, bool starts_text) {
  return make(options, std::nullopt, starts_text);
}

std::vector<ReplyStream> ReplyStreams::for_chat(const GenerateOptions& options, std::string_view prompt) {
  return make(options, prompt, !options.chat.continue_final_message);
}

std::vector<ReplyStream> ReplyStreams::make(const GenerateOptions& options,
                                            std::optional<std::string_view> prompt, bool starts_text) {
  int64_t steps = limits::grammar_writing_steps;
  const StepBudget budget(steps);
  const auto layout = std::make_shared<const ReplyLayout>(prompt ? chat_layout(tokenizer_, options, *prompt)
                                                                 : text_layout(options));
  const ReplyGrammars grammars = compile_reply(*compiler_, *layout, options);
  std::vector<ReplyStream> streams;
  for (int64_t i = 0; i < options.n; ++i) {
    ReplyStream::State state{tokenizer_, layout, grammars, TextStream(tokenizer_, {}, starts_text),
                             ReplyParser(tokenizer_, layout, options.stop)};
    if (grammars.from_start)
      state.matcher.emplace(grammars.from_start, starts_text && tokenizer_.adds_space());
    streams.push_back(ReplyStream(std::move(state)));
  }
  return streams;
}

}  // namespace wootz::language
