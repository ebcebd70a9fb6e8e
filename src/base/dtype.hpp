#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace wootz {

// Packages store these numbers: add new ones at the end.
enum class DType : uint8_t { boolean, u8, i8, i16, i32, i64, f16, bf16, f32, f64 };

inline constexpr DType all_dtypes[] = {DType::boolean, DType::u8,  DType::i8,   DType::i16, DType::i32,
                                       DType::i64,     DType::f16, DType::bf16, DType::f32, DType::f64};

// As PyTorch spells it: "float32", "bool".
std::string_view to_string(DType dtype);
std::optional<DType> parse_dtype(std::string_view name);
int64_t byte_size(DType dtype);

constexpr bool is_half(DType dtype) { return dtype == DType::f16 || dtype == DType::bf16; }
constexpr bool is_float(DType dtype) { return is_half(dtype) || dtype == DType::f32 || dtype == DType::f64; }
constexpr bool is_integer(DType dtype) { return dtype != DType::boolean && !is_float(dtype); }

}  // namespace wootz
