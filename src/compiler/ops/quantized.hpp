#pragma once

#include "compiler/ir/primitives/quantized_panels.hpp"
#include "compiler/ops/builder.hpp"

// Layers with int8 weights and 8-bit activations. They give the sums as float32, which the caller multiplies
// by its scale for each output, and by ir::float_sum_unit if the activations are floats.

namespace wootz::ops {

// What the activations are when they reach the layer.
enum class Activations : uint8_t {
  floats,  // The layer rounds them, with a scale for each block of about 128 in a row.
  codes,   // uint8.
};

struct QuantizedWeights {
  Array panels;
  QuantizedPanels layout;
};

// Packs int8 [outputs, depth]. A convolution's depth runs over (window row, window column, channel of the
// group), and `taps` is the number of pixels in its window.
QuantizedWeights pack_quantized(const Array& codes, int64_t groups, Activations activations,
                                int64_t taps = 1);

// [rows, depth] to [rows, outputs]. `panels` holds QuantizedWeights::panels. For floats, the zero point is
// 128, or 0 if none is negative, which doubles their precision.
Value quantized_linear(Value x, Value panels, const QuantizedPanels& layout, int64_t zero_point);
// The same, channels last: [n, h, w, channels] to [n, h', w', outputs].
Value quantized_conv(Value image, Value panels, const QuantizedPanels& layout, int64_t zero_point,
                     const Window& window);

// To uint8 or int8, from float32 that has been divided by its scale. Ties go to even before the zero point is
// added, and what is out of range saturates.
Value to_codes(Value x, DType dtype, int64_t zero_point);

}  // namespace wootz::ops
