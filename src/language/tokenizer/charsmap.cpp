#include "language/tokenizer/charsmap.hpp"

#include <utf8proc.h>

#include "base/error.hpp"
#include "base/unaligned.hpp"
#include "language/tokenizer/limits.hpp"
#include "language/tokenizer/unicode.hpp"

namespace wootz::language {
namespace {

// The size of a trie in bytes, the trie as a double array of Darts-clone, and the replacements, each ended by
// a zero byte.
class Charsmap {
 public:
  struct Match {
    size_t size = 0;  // Zero for none.
    std::string_view replacement;
  };

  explicit Charsmap(std::string bytes) : bytes_(std::move(bytes)) {
    const size_t trie_bytes = bytes_.size() < unit_bytes ? 0 : load_unaligned<uint32_t>(bytes_.data());
    require_sound(trie_bytes >= unit_bytes && trie_bytes % unit_bytes == 0 &&
                  unit_bytes + trie_bytes <= bytes_.size());
    units_ = trie_bytes / unit_bytes;
  }

  enum class Length : uint8_t { shortest, longest };

  // One that the text starts with.
  Match find(std::string_view text, Length length) const {
    Match match;
    size_t node = offset_of(unit(0));
    for (size_t size = 1; size <= std::min(text.size(), limits::replacement_bytes); ++size) {
      const auto byte = static_cast<uint8_t>(text[size - 1]);
      node ^= byte;
      if (byte == 0 || node >= units_ || (unit(node) & (is_value | 0xff)) != byte) break;
      const uint32_t child = unit(node);
      node ^= offset_of(child);
      const bool ends_character = size == text.size() || (text[size] & 0xc0) != 0x80;
      if ((child & has_value) != 0 && ends_character) match = {size, replacement_at(unit(node) & ~is_value)};
      if (match.size > 0 && length == Length::shortest) break;
    }
    return match;
  }

 private:
  static constexpr size_t unit_bytes = sizeof(uint32_t);
  static constexpr uint32_t is_value = 1U << 31;
  static constexpr uint32_t has_value = 1U << 8;
  static constexpr uint32_t is_far = 1U << 9;

  static void require_sound(bool is_sound) {
    require(is_sound, "the tokenizer's precompiled_charsmap is damaged; download the file again");
  }

  static size_t offset_of(uint32_t unit) { return size_t{unit >> 10} << ((unit & is_far) != 0 ? 8 : 0); }

  uint32_t unit(size_t node) const {
    require_sound(node < units_);
    return load_unaligned<uint32_t>(bytes_.data() + (1 + node) * unit_bytes);
  }

  std::string_view replacement_at(size_t offset) const {
    const std::string_view all = std::string_view(bytes_).substr((1 + units_) * unit_bytes);
    require_sound(offset < all.size());
    const std::string_view text = all.substr(offset, limits::replacement_bytes + 1);
    const size_t end = text.find('\0');
    require_sound(end != std::string_view::npos);
    return text.substr(0, end);
  }

  std::string bytes_;
  size_t units_;
};

// The size of the grapheme cluster that the text starts with.
size_t grapheme_bytes(std::string_view text) {
  int32_t state = 0;
  Character previous = first_character(text);
  size_t size = previous.size;
  while (size < text.size()) {
    const Character next = first_character(text.substr(size));
    if (utf8proc_grapheme_break_stateful(static_cast<int32_t>(previous.code), static_cast<int32_t>(next.code),
                                         &state))
      break;
    size += next.size;
    previous = next;
  }
  return size;
}

}  // namespace

TextStep apply_charsmap(std::string charsmap) {
  return [table = Charsmap(std::move(charsmap))](std::string_view text) {
    std::string result;
    while (!text.empty()) {
      const auto [matched, replacement] = table.find(text, Charsmap::Length::longest);
      const size_t size = matched > 0 ? matched : first_character(text).size;
      result += matched > 0 ? replacement : text.substr(0, size);
      text.remove_prefix(size);
    }
    return valid_utf8(result);
  };
}

TextStep apply_charsmap_by_grapheme(std::string charsmap) {
  return [table = Charsmap(std::move(charsmap))](std::string_view text) {
    constexpr size_t short_grapheme_bytes = 5;
    std::string result;
    const auto replace = [&](std::string_view part) {
      const auto [matched, replacement] = table.find(part, Charsmap::Length::shortest);
      result += replacement;
      return matched > 0;
    };
    while (!text.empty()) {
      std::string_view grapheme = text.substr(0, grapheme_bytes(text));
      text.remove_prefix(grapheme.size());
      if (grapheme.size() <= short_grapheme_bytes && replace(grapheme)) continue;
      while (!grapheme.empty()) {
        const std::string_view character = grapheme.substr(0, first_character(grapheme).size);
        grapheme.remove_prefix(character.size());
        if (!replace(character)) result += character;
      }
    }
    return valid_utf8(result);
  };
}

}  // namespace wootz::language
