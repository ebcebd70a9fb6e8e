#pragma once

#include <optional>

#include "wootz/dtype.hpp"

namespace wootz {

inline constexpr DType all_dtypes[] = {DType::boolean, DType::u8,  DType::i8,   DType::i16, DType::i32,
                                       DType::i64,     DType::f16, DType::bf16, DType::f32, DType::f64};

std::optional<DType> parse_dtype(std::string_view name);

constexpr bool is_half(DType dtype) { return dtype == DType::f16 || dtype == DType::bf16; }
constexpr bool is_float(DType dtype) { return is_half(dtype) || dtype == DType::f32 || dtype == DType::f64; }
constexpr bool is_integer(DType dtype) { return dtype != DType::boolean && !is_float(dtype); }

}  // namespace wootz
