#pragma once

#include <string>

#include "gguf/metadata.hpp"

namespace wootz::llm {

// The keys of a model's architecture, without that prefix: "block_count" for "llama.block_count".
class Keys {
 public:
  explicit Keys(const gguf::Metadata& metadata)
      : metadata_(metadata), prefix_(std::string(metadata.text("general.architecture")) + '.') {}

  bool has(const std::string& key) const { return metadata_.has(prefix_ + key); }
  // These throw Error for a size that is not positive, or that no model has.
  int64_t size(const std::string& key) const { return checked(key, metadata_.integer(prefix_ + key)); }
  int64_t size(const std::string& key, int64_t fallback) const { return has(key) ? size(key) : fallback; }
  // The same, but zero if it is absent or zero.
  int64_t count(const std::string& key) const {
    return metadata_.integer(prefix_ + key, 0) == 0 ? 0 : size(key);
  }
  // For a key that is one value, or one for each layer.
  int64_t size_of_layer(const std::string& key, int64_t layer) const {
    return checked(key, of_layer(key, layer));
  }
  bool flag_of_layer(const std::string& key, int64_t layer) const { return of_layer(key, layer) != 0; }
  bool is_list(const std::string& key) const { return has(key) && metadata_.length(prefix_ + key) != 1; }

  double real(const std::string& key) const { return metadata_.real(prefix_ + key); }
  double real(const std::string& key, double fallback) const {
    return metadata_.real(prefix_ + key, fallback);
  }
  std::string_view text(const std::string& key, std::string_view fallback) const {
    return metadata_.text(prefix_ + key, fallback);
  }

  int64_t layers() const { return size("block_count"); }
  int64_t width() const { return size("embedding_length"); }
  int64_t head_size() const;
  int64_t vocabulary() const;

 private:
  int64_t checked(const std::string& key, int64_t size) const;
  int64_t of_layer(const std::string& key, int64_t layer) const;

  const gguf::Metadata& metadata_;
  std::string prefix_;
};

}  // namespace wootz::llm
