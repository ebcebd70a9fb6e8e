#include "frontends/onnx/lowering.hpp"

namespace wootz::onnx {

std::span<const Lowering> matmul_lowerings() { return {}; }

}  // namespace wootz::onnx
