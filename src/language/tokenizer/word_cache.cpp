#include "language/tokenizer/word_cache.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace wootz::language {
namespace {

// Each word has one place, so a text that is made to collide is only as slow as with no cache.
struct CachedWord {
  std::array<char, 22> text;
  uint8_t bytes;
  uint8_t token_count;
  size_t first_token;
};

constexpr size_t least_cached_text_bytes = 512;  // A shorter text repeats few words.
constexpr size_t most_cached_words = 1 << 14;

}  // namespace

TakeWord with_word_cache(TakeWord encode, std::vector<Token>& tokens, size_t text_bytes) {
  if (text_bytes < least_cached_text_bytes) return encode;
  std::vector<CachedWord> cache(std::min(std::bit_floor(text_bytes / 2), most_cached_words));
  return [encode = std::move(encode), &tokens, cache = std::move(cache)](std::string_view word,
                                                                         bool starts_text) mutable {
    if (word.size() > sizeof(CachedWord::text)) return encode(word, starts_text);
    CachedWord& cached = cache[std::hash<std::string_view>()(word) & (cache.size() - 1)];
    if (word == std::string_view(cached.text.data(), cached.bytes)) {
      for (size_t i = 0; i < cached.token_count; ++i) tokens.push_back(tokens[cached.first_token + i]);
      return;
    }
    const size_t first_token = tokens.size();
    encode(word, starts_text);
    if (tokens.size() - first_token > UINT8_MAX) return;
    cached = {{},
              static_cast<uint8_t>(word.size()),
              static_cast<uint8_t>(tokens.size() - first_token),
              first_token};
    std::ranges::copy(word, cached.text.begin());
  };
}

}  // namespace wootz::language
