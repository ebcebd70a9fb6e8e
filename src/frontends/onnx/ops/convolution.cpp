#include "frontends/onnx/lowering.hpp"

namespace wootz::onnx {

std::span<const Lowering> convolution_lowerings() { return {}; }

}  // namespace wootz::onnx
