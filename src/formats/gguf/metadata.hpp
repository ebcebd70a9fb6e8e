#pragma once

#include <map>
#include <vector>

#include "base/bytes.hpp"
#include "wootz/error.hpp"

namespace wootz::gguf {

class Truncated : public Error {
 public:
  explicit Truncated(uint64_t missing)
      : Error("the file ends within its header; if it was downloaded, download it again"),
        missing_bytes(missing) {}

  uint64_t missing_bytes;  // At least.
};

// Reads little-endian values, and throws Truncated at the end of the bytes.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes) : rest_(bytes) {}

  std::string_view take(uint64_t count, uint64_t size = 1);
  uint32_t u32();
  uint64_t u64();
  std::string_view text() { return take(u64()); }
  const char* position() const { return rest_.data(); }

 private:
  std::string_view rest_;
};

// The keys of a file. Reading one that is missing, or is of another type, throws an Error that names it.
// Texts point into the file, which this keeps alive.
class Metadata {
 public:
  Metadata() = default;
  // Reads the header at the start of a GGUF file.
  explicit Metadata(Bytes file);

  bool has(std::string_view key) const { return values_.contains(key); }
  // Those that start with the prefix, in order.
  std::vector<std::string_view> keys_under(std::string_view prefix) const;
  int64_t integer(std::string_view key) const;
  int64_t integer(std::string_view key, int64_t fallback) const { return has(key) ? integer(key) : fallback; }
  double real(std::string_view key) const;
  double real(std::string_view key, double fallback) const { return has(key) ? real(key) : fallback; }
  bool flag(std::string_view key, bool fallback) const { return has(key) ? integer(key) != 0 : fallback; }
  std::string_view text(std::string_view key) const;
  std::string_view text(std::string_view key, std::string_view fallback) const {
    return has(key) ? text(key) : fallback;
  }

  bool is_list(std::string_view key) const { return has(key) && find(key).is_list; }
  // A single value counts as a list of one.
  int64_t length(std::string_view key) const { return static_cast<int64_t>(find(key).count); }
  std::vector<int64_t> integers(std::string_view key) const;
  std::vector<double> reals(std::string_view key) const;
  std::vector<std::string_view> texts(std::string_view key) const;

  uint64_t tensor_count() const { return tensor_count_; }
  // Where the table of tensors starts.
  size_t end() const { return end_; }
  // A GGUF file with no tensors and these keys, less any that hold an absolute path, as a quantiser's notes
  // do.
  Bytes alone() const;

 private:
  struct Value {
    uint32_t type = 0;  // Of the elements, if it is a list.
    uint64_t count = 1;
    bool is_list = false;
    std::string_view bytes;
  };

  static Value read_value(Cursor& in, std::string_view key);
  const Value& find(std::string_view key) const;
  void require_single(std::string_view key) const;

  Bytes file_;
  uint64_t tensor_count_ = 0;
  size_t end_ = 0;
  std::map<std::string_view, Value, std::less<>> values_;
};

// Whether the bytes start as a GGUF file does.
bool is_gguf(const Bytes& file);

}  // namespace wootz::gguf
