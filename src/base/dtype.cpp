#include "base/dtype.hpp"

namespace wootz {

std::optional<DType> parse_dtype(std::string_view name) {
  for (const DType dtype : all_dtypes) {
    if (to_string(dtype) == name) return dtype;
  }
  return std::nullopt;
}

}  // namespace wootz
