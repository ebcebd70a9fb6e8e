#pragma once

#include "compiler/ops/builder.hpp"

namespace wootz::ops {

// The transform of each row of a real [..., 1, n] or a complex [..., 2, n], as ir::Fft describes it.
inline Value fft_of_rows(Value signal) {
  signal.builder().guard(less(0, signal.extent(-1)), "a signal to transform that is not empty");
  return signal.builder().add(Fft{}, {signal}, {signal.dtype(), Fft::result_shape(signal.shape())});
}

}  // namespace wootz::ops
