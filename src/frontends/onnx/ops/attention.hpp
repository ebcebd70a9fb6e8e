#pragma once

#include "compiler/ops/attention.hpp"
#include "frontends/onnx/lowering.hpp"

// What ONNX's attention and ONNX Runtime's share.

namespace wootz::onnx {

int64_t head_count(OnnxCall& c, OnnxCall::Name name);
// Puts the cache before the keys and the values.
void prepend_past(ops::WindowedAttention& attention, ops::OptionalValue keys, ops::OptionalValue values);

// Rotates [batch, heads, length, size]. The tables are [positions, pairs] if there are `positions`, which
// broadcast to [batch, length]. Otherwise they are [batch, length, pairs].
ops::Value rotate_by_tables(OnnxCall& c, ops::Value heads, ops::Value cosines, ops::Value sines,
                            ops::OptionalValue positions, bool is_interleaved);

}  // namespace wootz::onnx
