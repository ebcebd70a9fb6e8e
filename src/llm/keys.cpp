#include "llm/keys.hpp"

#include "base/error.hpp"

namespace wootz::llm {

int64_t Keys::checked(const std::string& key, int64_t size) const {
  require(size > 0 && size <= INT32_MAX, "the key '{}{}' cannot be {}", escaped(prefix_), key, size);
  return size;
}

int64_t Keys::of_layer(const std::string& key, int64_t layer) const {
  const std::vector<int64_t> values = metadata_.integers(prefix_ + key);
  if (values.size() == 1) return values[0];
  require(std::ssize(values) == layers(), "the key '{}{}' has {} values for {} layers", escaped(prefix_), key,
          values.size(), layers());
  return values[layer];
}

int64_t Keys::head_size() const {
  const std::string key = "attention.key_length";
  const int64_t head =
      has(key) ? size(key) : checked(key, width() / size_of_layer("attention.head_count", 0));
  require(size("attention.value_length", head) == head,
          "keys and values of different lengths are not supported");
  return head;
}

int64_t Keys::vocabulary() const {
  constexpr std::string_view tokens = "tokenizer.ggml.tokens";
  return metadata_.has(tokens) ? checked("vocab_size", metadata_.length(tokens)) : size("vocab_size");
}

}  // namespace wootz::llm
