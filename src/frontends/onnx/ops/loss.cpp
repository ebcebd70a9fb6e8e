#include "frontends/onnx/lowering.hpp"

namespace wootz::onnx {

std::span<const Lowering> loss_lowerings() { return {}; }

}  // namespace wootz::onnx
