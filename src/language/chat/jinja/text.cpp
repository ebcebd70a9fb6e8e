#include "language/chat/jinja/text.hpp"

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "language/chat/jinja/budget.hpp"
#include "language/chat/jinja/limits.hpp"

namespace wootz::jinja {

// It never moves, and its first `used` bytes never change.
struct Text::Buffer {
  explicit Buffer(size_t capacity)
      : allocation(sizeof(Buffer) + 2 * capacity), capacity(capacity), storage(new char[2 * capacity]) {}

  char* bytes() const { return storage.get(); }
  Origin* origins() const { return reinterpret_cast<Origin*>(storage.get() + capacity); }

  Allocation allocation;
  size_t capacity;
  size_t used = 0;
  bool ascii = true;
  std::unique_ptr<char[]> storage;
};

std::string_view Text::bytes() const {
  return empty() ? "" : std::string_view(buffer_->bytes() + begin_, size_);
}

std::span<const Origin> Text::origins() const {
  return {empty() ? nullptr : buffer_->origins() + begin_, size_};
}

bool Text::known_ascii() const { return empty() || buffer_->ascii; }

Origin Text::origin() const {
  spend_on_bytes(size_);
  const bool mixed = !empty() && std::memchr(origins().data(), static_cast<int>(Origin::untrusted), size_);
  return mixed ? Origin::untrusted : Origin::trusted;
}

Text Text::part(size_t begin, size_t end) const {
  invariant(begin <= end && end <= size_, "a part lies within its text");
  if (begin == end) return {};
  Text result = *this;
  result.begin_ += begin;
  result.size_ = end - begin;
  return result;
}

Origin* Text::extend(std::string_view bytes) {
  const size_t size = size_ + bytes.size();
  if (size > limits::template_text_bytes) {
    fail("a text is longer than the limit of {} bytes", limits::template_text_bytes);
  }
  spend_on_bytes(bytes.size());

  const Text old = *this;  // Also keeps `bytes` alive, if they are our own.
  const bool in_place = buffer_ && (buffer_->allocation.is_local() || buffer_.use_count() == 2) &&
                        begin_ + size_ == buffer_->used && begin_ + size <= buffer_->capacity;
  if (!in_place) {
    spend(2 + size_ / 32);
    buffer_ = std::make_shared<Buffer>(empty() ? size : size + size / 2 + 16);
    begin_ = 0;
    old.bytes().copy(buffer_->bytes(), size_);
    std::copy_n(old.origins().data(), size_, buffer_->origins());
    buffer_->ascii = old.known_ascii();
  }

  const size_t end = begin_ + size_;
  std::memcpy(buffer_->bytes() + end, bytes.data(), bytes.size());
  buffer_->used = end + bytes.size();
  size_ = size;
  return buffer_->origins() + end;
}

void Text::append(std::string_view bytes, Origin origin) {
  if (bytes.empty()) return;
  std::memset(extend(bytes), static_cast<int>(origin), bytes.size());
  for (const char c : this->bytes().substr(size_ - bytes.size())) buffer_->ascii &= (c & 0x80) == 0;
}

Text& Text::operator+=(const Text& other) {
  if (other.empty()) return *this;
  if (empty()) return *this = other;
  const Text source = other;  // NOLINT(performance-unnecessary-copy-initialization): it may be *this.
  std::memcpy(extend(source.bytes()), source.origins().data(), source.size());
  buffer_->ascii &= source.known_ascii();
  return *this;
}

}  // namespace wootz::jinja
