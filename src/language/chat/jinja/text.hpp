#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

namespace wootz::jinja {

// Only trusted text may spell a special token. That is the template's own, and what the caller vouches for.
enum class Origin : uint8_t { untrusted, trusted };

// UTF-8 in which every byte has an origin. Copies and parts share their bytes, which never change.
class Text {
 public:
  Text() = default;
  Text(std::string_view bytes, Origin origin) { append(bytes, origin); }

  std::string_view bytes() const;
  std::span<const Origin> origins() const;
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  // A shortcut: false says nothing.
  bool known_ascii() const;
  // Trusted only if all of it is.
  Origin origin() const;

  // By byte offsets.
  Text part(size_t begin, size_t end) const;
  Text from(size_t begin) const { return part(begin, size_); }

  // These take amortised time for the new bytes alone, even where copies of this text exist. Templates
  // gather a whole conversation with `ns.text = ns.text + more`.
  void append(std::string_view bytes, Origin origin);
  Text& operator+=(const Text& other);

 private:
  struct Buffer;
  // Adds the bytes, and returns where their origins go.
  Origin* extend(std::string_view bytes);

  std::shared_ptr<Buffer> buffer_;
  uint32_t begin_ = 0;
  uint32_t size_ = 0;
};

inline Text operator+(Text left, const Text& right) { return left += right; }
inline Text trusted(std::string_view bytes) { return {bytes, Origin::trusted}; }
inline Text untrusted(std::string_view bytes) { return {bytes, Origin::untrusted}; }

}  // namespace wootz::jinja
