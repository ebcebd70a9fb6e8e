#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "base/error.hpp"

namespace wootz::onnx {

// Something must be known at compile time, and would be if the model were compiled for one call.
class NeedsFixing : public Error {
 public:
  explicit NeedsFixing(const std::string& reason, std::vector<std::string> inputs = {})
      : Error(reason), inputs(std::move(inputs)) {}

  // Those of the model whose elements it takes. With none, it takes their sizes.
  std::vector<std::string> inputs;
};

// The nodes that cannot be compiled, so that one message names them all.
class Refusals {
 public:
  void add(std::string_view op_type, std::string_view node, std::string_view reason);
  bool empty() const { return kinds_.empty(); }
  // "Conv in node 'stem': ..."
  std::string first() const;
  // Throws Error unless it is empty.
  void report() const;

 private:
  struct Kind {
    std::string op_type;
    std::string first_node;
    std::string reason;
    int count = 0;
  };
  std::vector<Kind> kinds_;
  std::unordered_map<std::string, size_t> index_;
};

}  // namespace wootz::onnx
