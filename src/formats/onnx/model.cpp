#include "formats/onnx/model.hpp"

#include <algorithm>

#include "base/format.hpp"

namespace wootz::onnx {
namespace {

struct ElementInfo {
  std::string_view name;
  int bits;
};

constexpr ElementInfo element_types[] = {
    {"undefined", 0},      {"float32", 32},  {"uint8", 8},        {"int8", 8},           {"uint16", 16},
    {"int16", 16},         {"int32", 32},    {"int64", 64},       {"string", 0},         {"bool", 8},
    {"float16", 16},       {"float64", 64},  {"uint32", 32},      {"uint64", 64},        {"complex64", 64},
    {"complex128", 128},   {"bfloat16", 16}, {"float8e4m3fn", 8}, {"float8e4m3fnuz", 8}, {"float8e5m2", 8},
    {"float8e5m2fnuz", 8}, {"uint4", 4},     {"int4", 4},         {"float4e2m1", 4},     {"float8e8m0", 8},
    {"uint2", 2},          {"int2", 2},      {"float6e2m3", 6},   {"float6e3m2", 6},
};

const ElementInfo* find_element_info(ElementType type) {
  const auto number = static_cast<size_t>(type);
  return number < std::size(element_types) ? &element_types[number] : nullptr;
}

}  // namespace

ElementType element_type_numbered(int64_t number) {
  return static_cast<ElementType>(std::clamp<int64_t>(number, 0, INT32_MAX));
}

std::string to_string(ElementType type) {
  const ElementInfo* known = find_element_info(type);
  return known != nullptr ? std::string(known->name) : fmt::format("type {}", static_cast<int32_t>(type));
}

int bit_size(ElementType type) {
  const ElementInfo* known = find_element_info(type);
  return known != nullptr ? known->bits : 0;
}

}  // namespace wootz::onnx
