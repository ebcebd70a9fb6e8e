#pragma once

#include "compiler/precision/bounds.hpp"
#include "compiler/precision/format.hpp"

// The arithmetic between a float and its narrow form.

namespace wootz::precision {

// A finite number stays finite. No code stands for a NaN, so one fails the call.
// Dividing by the format's scales is folded into the scales and biases that `x`
// comes from, as far back as no node `is_shared` with other readers.
ops::Value rounded(ops::Value x, const Format& format, const Bounds& bounds,
                   const std::vector<bool>& is_shared);

// What a narrow form stands for, in float32.
ops::Value restored(ops::Value stored, const Format& format);

}  // namespace wootz::precision
