#include "frontends/onnx/lowering.hpp"

namespace wootz::onnx {

std::span<const Lowering> shape_lowerings() { return {}; }

}  // namespace wootz::onnx
