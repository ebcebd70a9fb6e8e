#pragma once

#include <filesystem>
#include <map>

#include "base/file.hpp"

namespace wootz::onnx {

// Where a tensor's elements are, if not in the model's file.
struct ExternalRange {
  std::string file;  // Its canonical path.
  uint64_t offset = 0;
  uint64_t size = 0;
  auto operator<=>(const ExternalRange&) const = default;
};

// The files beside a model. It reads no others.
class ExternalData {
 public:
  // A model without a path has none.
  explicit ExternalData(std::optional<std::string> model_path) : model_path_(std::move(model_path)) {}

  // `entries` are the tensor's external_data, and `size` is what its type and shape take.
  ExternalRange locate(const std::map<std::string, std::string>& entries, uint64_t size);
  Bytes read(const ExternalRange& range);
  // How far the bytes read from each file exceed its size, in sum.
  uint64_t overlap() const { return overlap_; }

 private:
  const std::string& resolve(const std::string& location);
  const ReadOnlyFile& open(const std::string& path);

  std::optional<std::string> model_path_;
  std::map<std::string, std::string> resolved_;
  std::map<std::string, uint64_t> unread_;
  uint64_t overlap_ = 0;
  std::optional<ReadOnlyFile> file_;  // Only the last stays open, since each tensor may have its own.
};

}  // namespace wootz::onnx
