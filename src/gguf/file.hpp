#pragma once

#include <string>

#include "gguf/metadata.hpp"

namespace wootz::gguf {

struct Tensor {
  std::string_view name;
  std::vector<int64_t> shape;  // Row-major, and so the reverse of the file's order.
  uint32_t type = 0;
  // From its start to the end of its file, since only its type tells its length. Empty if it starts past
  // that.
  Bytes rest;
  std::string_view path;
};

// A mapped GGUF file, with its other parts if it is split. It is not trusted. Errors name the file.
class File {
 public:
  // Any part of a split file will do.
  explicit File(const std::string& path);
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  const Metadata& metadata() const { return parts_.begin()->second; }
  // By their names.
  const std::map<std::string_view, Tensor, std::less<>>& tensors() const { return tensors_; }
  // Null if there is none.
  const Tensor* find(std::string_view name) const;
  // Of all parts together.
  uint64_t bytes() const;
  // Takes what has been read out of this process's resident memory. It stays readable.
  void release_pages() const;

 private:
  const Metadata& add_part(const std::string& path);

  std::map<std::string, Metadata> parts_;  // By their paths, which sort in their order.
  std::map<std::string_view, Tensor, std::less<>> tensors_;
  std::vector<Bytes> mappings_;
};

}  // namespace wootz::gguf
