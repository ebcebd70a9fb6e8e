#include "frontends/onnx/lowering.hpp"

namespace wootz::onnx {

std::span<const Lowering> activation_lowerings() { return {}; }

}  // namespace wootz::onnx
