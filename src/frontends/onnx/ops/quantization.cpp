#include "frontends/onnx/lowering.hpp"

namespace wootz::onnx {

std::span<const Lowering> quantization_lowerings() { return {}; }

}  // namespace wootz::onnx
