#pragma once

#include <memory>

#include "language/tokenizer/text_stream.hpp"
#include "wootz/generate_options.hpp"

namespace wootz::language {

class GrammarCompiler;

// Follows one reply token by token. It says which tokens may come next, and sorts those that came into text,
// reasoning and tool calls. constrain() and push() throw Error if a grammar takes too much work to follow.
class ReplyStream {
 public:
  // Whether constrain() may change anything for the next token.
  bool is_constrained() const;
  // Sets the logits of the tokens that may not come next to minus infinity. There is one for each token of
  // the tokenizer, or fewer.
  void constrain(std::span<float> logits);
  // Takes any token, an end token too, and adds to `part` what can now be shown. Gives the ending, if the
  // reply ends with this token.
  std::optional<Ending> push(Token token, Reply& part);
  // Adds what is still held back, once no more tokens will come, for whatever reason.
  void finish(Reply& part);
  int64_t reasoning_tokens() const;

 private:
  friend class ReplyStreams;
  struct State;
  explicit ReplyStream(State state);

  std::unique_ptr<State, void (*)(State*)> state_;
};

// Makes the streams of one model. Any number of threads may use it.
class ReplyStreams {
 public:
  explicit ReplyStreams(Tokenizer tokenizer);

  // Each gives `options.n` streams, and throws Error for a bad option.
  std::vector<ReplyStream> for_text(const GenerateOptions& options, bool starts_text);
  // `prompt` is the text that the chat template has made.
  std::vector<ReplyStream> for_chat(const GenerateOptions& options, std::string_view prompt);

 private:
  // Without a prompt, for a text.
  std::vector<ReplyStream> make(const GenerateOptions& options, std::optional<std::string_view> prompt,
                                bool starts_text);

  Tokenizer tokenizer_;
  std::shared_ptr<const GrammarCompiler> compiler_;
};

}  // namespace wootz::language
