#include "base/dtype.hpp"

namespace wootz {
namespace {

struct Row {
  std::string_view name;
  int64_t bytes;
};

constexpr Row rows[] = {{"bool", 1},  {"uint8", 1},   {"int8", 1},     {"int16", 2},   {"int32", 4},
                        {"int64", 8}, {"float16", 2}, {"bfloat16", 2}, {"float32", 4}, {"float64", 8}};
static_assert(std::size(rows) == std::size(all_dtypes));

}  // namespace

std::string_view to_string(DType dtype) { return rows[static_cast<size_t>(dtype)].name; }

std::optional<DType> parse_dtype(std::string_view name) {
  for (const DType dtype : all_dtypes) {
    if (to_string(dtype) == name) return dtype;
  }
  return std::nullopt;
}

int64_t byte_size(DType dtype) { return rows[static_cast<size_t>(dtype)].bytes; }

}  // namespace wootz
