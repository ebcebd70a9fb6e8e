#include "language/tokenizer/text_stream.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "language/tokenizer/unicode.hpp"

namespace wootz::language {

TextStream::TextStream(Tokenizer tokenizer, std::vector<std::string> stops, bool starts_text)
    : tokenizer_(std::move(tokenizer)),
      stops_(std::move(stops)),
      drops_space_(starts_text && tokenizer_.adds_space()) {}

std::string TextStream::push(Token token) {
  std::string bytes = unfinished_ + tokenizer_.piece(token);
  if (!bytes.empty() && std::exchange(drops_space_, false) && bytes[0] == ' ') bytes.erase(0, 1);
  const size_t settled = bytes.size() - unfinished_bytes(bytes);
  unfinished_ = bytes.substr(settled);
  return stops_.push(valid_utf8(std::string_view(bytes).substr(0, settled)));
}

std::string TextStream::finish() {
  const std::string text = stops_.push(valid_utf8(std::exchange(unfinished_, {})));
  return text + stops_.finish();
}

StopStrings::StopStrings(std::vector<std::string> stops) : stops_(std::move(stops)) {
  for (const std::string& stop : stops_) {
    require(!stop.empty(), "a stop string is empty, which would stop before the first token; leave it out");
    require(valid_utf8(stop) == stop, "the stop string '{}' is not valid UTF-8", escaped(stop));
  }
}

std::string StopStrings::push(std::string_view text) {
  if (stopped_) return {};
  const std::string pending = std::exchange(undecided_, {}).append(text);

  // The stop string that ends first wins, so that it does not matter how the text falls into tokens.
  std::pair end_and_start{std::string::npos, std::string::npos};
  for (const std::string& stop : stops_)
    if (const size_t at = pending.find(stop); at != std::string::npos)
      end_and_start = std::min(end_and_start, {at + stop.size(), at});
  stopped_ = end_and_start.second != std::string::npos;
  if (stopped_) return pending.substr(0, end_and_start.second);

  const auto may_start_stop = [&](size_t at) {
    const std::string_view rest = std::string_view(pending).substr(at);
    return std::ranges::any_of(stops_, [&](const std::string& stop) { return stop.starts_with(rest); });
  };
  size_t decided = 0;
  while (decided < pending.size() && !may_start_stop(decided)) ++decided;
  undecided_ = pending.substr(decided);
  return pending.substr(0, decided);
}

}  // namespace wootz::language
