#include "language/tokenizer/text_index.hpp"

#include <random>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/limits.hpp"

namespace wootz::language {
namespace {

constexpr int tag_bits = 8;
constexpr uint32_t tag_mask = (1U << tag_bits) - 1;
static_assert(limits::tokens < size_t{1} << (32 - tag_bits));

int32_t position_in(uint32_t slot) { return static_cast<int32_t>(slot >> tag_bits) - 1; }

}  // namespace

TextIndex::TextIndex(std::vector<std::string_view> texts, std::string_view what) : texts_(std::move(texts)) {
  require(texts_.size() <= limits::tokens, "the tokenizer has {} {}, and at most {} are supported",
          texts_.size(), what, limits::tokens);
  slots_.resize(2 * texts_.size() + 1);
  std::random_device random;
  salt_ = uint64_t{random()} << 32 | random() | 1;
}

TextIndex::Place TextIndex::locate(std::string_view text) const {
  const Hash128 hash = hash128(text);
  const auto tag = static_cast<uint32_t>(hash.high) & tag_mask;
  for (size_t slot = (hash.low * salt_ >> 32) * slots_.size() >> 32;; ++slot) {
    if (slot == slots_.size()) slot = 0;
    const uint32_t entry = slots_[slot];
    if (entry == 0 || ((entry & tag_mask) == tag && texts_[position_in(entry)] == text)) return {slot, tag};
  }
}

void TextIndex::keep_copies() {
  copies_ = std::make_shared<std::string>();
  for (const std::string_view text : texts_) *copies_ += text;
  const char* next = copies_->data();
  for (std::string_view& text : texts_) {
    text = {next, text.size()};
    next += text.size();
  }
}

void TextIndex::add(int32_t position) {
  const auto [slot, tag] = locate(texts_[position]);
  if (slots_[slot] == 0) slots_[slot] = static_cast<uint32_t>(position + 1) << tag_bits | tag;
}

std::optional<int32_t> TextIndex::find(std::string_view text) const {
  const uint32_t entry = slots_[locate(text).slot];
  return entry == 0 ? std::nullopt : std::optional(position_in(entry));
}

}  // namespace wootz::language
