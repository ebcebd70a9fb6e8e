#pragma once

#include "base/tensor_view.hpp"

namespace wootz::python {

// Tells the frozen weights that lie in this memory of a write to it. It needs the GIL.
// PyTorch's count will not do, since `weight.data` and a NumPy view do not share it.
void note_write_to_memory(const TensorView& written);

}  // namespace wootz::python
