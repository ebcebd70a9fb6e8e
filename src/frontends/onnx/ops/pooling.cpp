#include "frontends/onnx/lowering.hpp"

namespace wootz::onnx {

std::span<const Lowering> pooling_lowerings() { return {}; }

}  // namespace wootz::onnx
