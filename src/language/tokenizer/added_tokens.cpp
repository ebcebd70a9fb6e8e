#include "language/tokenizer/added_tokens.hpp"

#include "base/error.hpp"
#include "language/tokenizer/unicode.hpp"

namespace wootz::language {

AddedTokens::AddedTokens(std::vector<AddedToken> tokens) : tokens_(std::move(tokens)) {
  std::vector<PrefixIndex::Entry> entries;
  for (const AddedToken& added : tokens_) {
    // Cutting such a token out would leave half a character behind.
    if (valid_utf8(added.text) != added.text)
      fail("token {}, '{}', is not valid UTF-8", added.token, escaped(added.text));
    if (added.is_whole_word && !word_character_)
      word_character_.emplace(fmt::format("[{}]", word_characters));
    entries.push_back({added.text, static_cast<int32_t>(entries.size())});
  }
  index_ = PrefixIndex(std::move(entries));
}

bool AddedTokens::is_within_word(std::string_view before, std::string_view after) const {
  std::string neighbours;
  if (!before.empty()) append_utf8(neighbours, final_character(before).code);
  if (!after.empty()) append_utf8(neighbours, first_character(after).code);
  bool is_found = false;
  Pattern::Search(*word_character_).each_match(neighbours, [&](size_t, size_t) { is_found = true; });
  return is_found;
}

void AddedTokens::cut(std::string_view text, const std::function<bool(size_t, size_t)>& is_trusted,
                      std::vector<Token>& tokens,
                      const std::function<void(size_t, size_t)>& take_stretch) const {
  size_t done = 0;
  for (size_t at = 0; at < text.size() && !tokens_.empty();) {
    const AddedToken* longest = nullptr;
    index_.each_prefix(text.substr(at), [&](const PrefixIndex::Entry& entry) {
      const AddedToken& added = tokens_[entry.value];
      if (!added.is_special || is_trusted(at, at + added.text.size())) longest = &added;
    });
    if (longest == nullptr) {
      ++at;
      continue;
    }
    if (longest->is_whole_word &&
        is_within_word(text.substr(0, at), text.substr(at + longest->text.size()))) {
      at += longest->text.size();
      continue;
    }
    const size_t begin = at - (longest->strips_left ? trailing_space_bytes(text.substr(done, at - done)) : 0);
    at += longest->text.size();
    if (begin > done) take_stretch(done, begin);
    tokens.push_back(longest->token);
    done = at += longest->strips_right ? leading_space_bytes(text.substr(at)) : 0;
  }
  if (done < text.size()) take_stretch(done, text.size());
}

}  // namespace wootz::language
