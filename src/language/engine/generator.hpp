#pragma once

#include "language/chat/chat.hpp"
#include "language/engine/decoder.hpp"
#include "language/sampling/sampler.hpp"
#include "language/tokenizer/text_stream.hpp"
#include "wootz/generate_options.hpp"

namespace wootz::language {

// One text, generated lazily. Several may share a decoder, but each switch between them refills its KV cache.
class Generation {
 public:
  // Borrows the decoder. Throws Error for a bad prompt or option, and runs nothing.
  Generation(Decoder& decoder, const Tokenizer& tokenizer, std::vector<Token> prompt,
             const GenerateOptions& options, bool is_reply);

  // The next piece of the text: whole characters, and empty only after the end.
  // After an error or a cancel, another call carries on.
  std::string next();
  // Generates the rest, and passes each piece to `take`.
  Ending finish(const std::function<void(const std::string& text)>& take);
  std::optional<Ending> ending() const { return ending_; }

 private:
  Token choose_token();
  std::string take_token();
  std::string end(Ending ending);

  Decoder& decoder_;
  Tokenizer tokenizer_;
  Sampler sampler_;
  TextStream stream_;
  std::vector<Token> tokens_;
  std::vector<float> logits_;
  int64_t tokens_left_;
  bool uses_device_argmax_;  // Whether the model picks the token, so that no logits are copied.
  std::optional<Ending> ending_;
};

// A model with its tokenizer and chat templates. Each of those is read when it is needed, so a file that
// lacks one can still do all that does not need it. One caller at a time, and it must not move while it has
// generations.
class Generator {
 public:
  // A caller that has already read the model's tokenizer may hand it over.
  explicit Generator(Decoder decoder, std::optional<Tokenizer> tokenizer = {})
      : decoder_(std::move(decoder)), tokenizer_(std::move(tokenizer)) {}

  Decoder& decoder() { return decoder_; }
  const Tokenizer& tokenizer();

  Generation generate(std::string_view prompt, const GenerateOptions& options);
  Generation chat(const Messages& messages, const GenerateOptions& options);

 private:
  Decoder decoder_;
  std::optional<Tokenizer> tokenizer_;
};

}  // namespace wootz::language
