#include "frontends/onnx/lowering.hpp"

namespace wootz::onnx {

std::span<const Lowering> random_lowerings() { return {}; }

}  // namespace wootz::onnx
