#pragma once

#include "formats/onnx/external_data.hpp"
#include "formats/onnx/model.hpp"

namespace wootz::onnx {

// Reads the tensors of one file. Each message is a part of `file` that is read only once, since elements are
// aligned by moving them within it.
class TensorReader {
 public:
  TensorReader(Bytes file, std::optional<std::string> path)
      : file_(std::move(file)), external_(std::move(path)) {}

  TensorProto dense(std::string_view message);
  // From a SparseTensorProto.
  TensorProto sparse(std::string_view message);

 private:
  struct Header;

  Bytes elements(const Header& header, std::string_view message);
  Bytes external_elements(const Header& header, size_t size);
  Bytes aligned(std::string_view raw, std::string_view message, ElementType type) const;
  void require_modest_growth() const;

  Bytes file_;
  ExternalData external_;
  // By range, and by whether they were made booleans.
  std::map<std::pair<ExternalRange, bool>, Bytes> external_tensors_;
  uint64_t sparse_bytes_ = 0;
};

}  // namespace wootz::onnx
