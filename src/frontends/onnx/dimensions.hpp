#pragma once

#include <set>

#include "compiler/ir/size.hpp"
#include "formats/onnx/model.hpp"

namespace wootz::onnx {

// By a dimension's name in the file, or by that of its symbol.
using DimensionRanges = std::map<std::string, ir::Range, std::less<>>;

// Gives each named or unknown dimension of a model's inputs a symbol that IR text can spell.
class Dimensions {
 public:
  // `implied` goes by symbols alone, and overrides `ranges`.
  explicit Dimensions(DimensionRanges ranges = {}, DimensionRanges implied = {})
      : ranges_(std::move(ranges)), implied_(std::move(implied)) {}

  ir::Size size_of(const Dimension& dimension);
  // Those that a range may have, for the dimensions so far.
  std::set<std::string> names() const;

 private:
  ir::Size fresh(const std::string& name);

  DimensionRanges ranges_;
  DimensionRanges implied_;
  std::map<std::string, ir::Size> named_;
  std::set<std::string> symbols_;
  int repeats_ = 0;
};

}  // namespace wootz::onnx
