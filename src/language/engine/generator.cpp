#include "language/engine/generator.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "language/sampling/sampling_defaults.hpp"

namespace wootz::language {

Generation::Generation(Decoder& decoder, const Tokenizer& tokenizer, std::vector<Token> prompt,
                       const GenerateOptions& options, bool is_reply)
    : decoder_(decoder),
      tokenizer_(tokenizer),
      sampler_(SamplingDefaults(tokenizer.metadata()).with(options), tokenizer.suppressed()),
      stream_(tokenizer, options.stop, is_reply),
      tokens_(std::move(prompt)),
      logits_(decoder.vocabulary()),
      tokens_left_(options.max_tokens.value_or(INT64_MAX)),
      uses_device_argmax_(sampler_.is_greedy() && decoder.has_device_argmax()) {
  require(tokens_left_ >= 0, "max_tokens cannot be {}", tokens_left_);
  if (tokens_.empty()) {
    const std::optional<Token> start = tokenizer.bos();
    if (!start) fail("the prompt is empty, and the model has no token to start a text with");
    tokens_ = {*start};
  }
  decoder.check(tokens_);
}

std::string Generation::next() {
  std::string text;
  while (text.empty() && !ending_) text = take_token();
  return text;
}

Ending Generation::finish(const std::function<void(const std::string& text)>& take) {
  while (!ending_) {
    if (const std::string text = take_token(); !text.empty()) take(text);
  }
  return *ending_;
}

Token Generation::choose_token() {
  // A model may have logits for more tokens than its tokenizer has, as padding.
  const size_t real_tokens = std::min<size_t>(logits_.size(), tokenizer_.size());
  if (uses_device_argmax_) {
    const std::optional<Token> token = decoder_.predict_argmax(tokens_);
    if (token && static_cast<size_t>(*token) < real_tokens &&
        std::ranges::count(tokenizer_.suppressed(), *token) == 0)
      return *token;
    // The argmax is not a token that may be picked, so this step runs again for its logits. That may well
    // recur, so later steps go straight to the logits.
    uses_device_argmax_ = false;
  }
  decoder_.predict(tokens_, logits_);
  return sampler_.sample(std::span(logits_).first(real_tokens), tokens_);
}

std::string Generation::take_token() {
  if (tokens_left_ == 0) return end(Ending::max_tokens);
  if (tokens_.size() > decoder_.context()) return end(Ending::context_full);
  const Token token = choose_token();
  if (tokenizer_.is_end(token)) return end(Ending::end_token);
  tokens_.push_back(token);
  --tokens_left_;
  std::string text = stream_.push(token);
  if (stream_.stopped()) ending_ = Ending::stop_string;
  return text;
}

std::string Generation::end(Ending ending) {
  ending_ = ending;
  return stream_.finish();
}

const Tokenizer& Generator::tokenizer() {
  if (!tokenizer_) tokenizer_.emplace(metadata_of(decoder_.program()));
  return *tokenizer_;
}

Generation Generator::generate(std::string_view prompt, const GenerateOptions& options) {
  std::vector<Token> tokens = tokenizer().encode(prompt, true, options.parse_special);
  return {decoder_, tokenizer(), std::move(tokens), options, prompt.empty()};
}

Generation Generator::chat(const Messages& messages, const GenerateOptions& options) {
  return {decoder_, tokenizer(), encode_chat(tokenizer(), render_chat(tokenizer(), messages, options)),
          options, !options.chat.continue_final_message};
}

}  // namespace wootz::language
