#include "language/reply/reply_stream.hpp"

namespace wootz::language {

bool ReplyStream::is_constrained() const { return false; }

void ReplyStream::constrain(std::span<float> /*logits*/) {}

std::optional<Ending> ReplyStream::push(Token token, Reply& part) {
  if (tokenizer_.is_end(token)) return Ending::end_token;
  part.text += text_.push(token);
  return text_.stopped() ? std::optional(Ending::stop_string) : std::nullopt;
}

void ReplyStream::finish(Reply& part) { part.text += text_.finish(); }

int64_t ReplyStream::reasoning_tokens() const { return 0; }

std::vector<ReplyStream> ReplyStreams::for_text(const GenerateOptions& options, bool starts_text) {
  return std::vector(options.n, ReplyStream(tokenizer_, TextStream(tokenizer_, options.stop, starts_text)));
}

std::vector<ReplyStream> ReplyStreams::for_chat(const GenerateOptions& options, std::string_view /*prompt*/) {
  return for_text(options, !options.chat.continue_final_message);
}

}  // namespace wootz::language
