#pragma once

#include "frontends/pt2/alias_set.hpp"
#include "frontends/pt2/call.hpp"

// PyTorch's rules about strides, on the strides that an export records.

namespace wootz::pt2 {

// With the export's numbers.
enum class MemoryFormat : uint8_t { contiguous = 1, channels_last, channels_last_3d, preserve };
MemoryFormat memory_format(const FxNode& node, MemoryFormat fallback);

// Whether two tensors have the same sizes, strides and offset in every call.
bool same_layout(const TensorMeta& a, const TensorMeta& b);
// False for a size that depends on data.
bool has_example(const TensorMeta& meta);
Layout example_layout(const TensorMeta& meta);
Layout recorded_layout(Symbols& symbols, const TensorMeta& meta);

// Conditions on sizes: that contiguous() gives its operand, and that reshape() gives a view.
ir::Size is_dense_in(const Layout& layout, MemoryFormat format);
ir::Size can_view(const Layout& layout, const ir::Shape& shape);
// Whether a reshape may depend on strides at all.
bool merges_axes(const ir::Shape& from, const ir::Shape& to);

// False if an operation's new tensors have the same strides whatever those of its operands.
bool follows_operand_strides(const FxNode& node);

// For an operation that depends on the strides of `self`, or also on its place in its storage.
void pin_strides(AtenCall& call);
void pin_storage(AtenCall& call);

// The result of an operation that shares memory with `self` in the calls for which `shares` gives 1, and
// otherwise copies. `result` is what it did with the example.
Tensor forked(AtenCall& call, const Tensor& result, Fork fork,
              std::function<ir::Size(const Layout& self)> shares);

}  // namespace wootz::pt2
