#pragma once

#include <tuple>

#include "formats/onnx/model.hpp"

namespace wootz::onnx {

// The local functions of a model, which must outlive this.
class Functions {
 public:
  explicit Functions(const ModelProto& model) {
    for (const FunctionProto& function : model.functions)
      by_name_.emplace(Key(function.domain, function.name, function.overload), &function);
  }

  // The one that a node calls, or null.
  const FunctionProto* find(const NodeProto& node) const {
    const auto found = by_name_.find(Key(node.domain, node.op_type, node.overload));
    return found == by_name_.end() ? nullptr : found->second;
  }

 private:
  using Key = std::tuple<std::string_view, std::string_view, std::string_view>;
  std::map<Key, const FunctionProto*> by_name_;
};

}  // namespace wootz::onnx
