#include "frontends/onnx/lowering.hpp"

namespace wootz::onnx {

std::span<const Lowering> detection_lowerings() { return {}; }

}  // namespace wootz::onnx
