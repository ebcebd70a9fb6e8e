#pragma once

#include "wootz/tensor.hpp"

namespace wootz::python {

// The innermost line of Python that this thread is running outside Wootz, NumPy and PyTorch.
SourceLine current_line();

}  // namespace wootz::python
