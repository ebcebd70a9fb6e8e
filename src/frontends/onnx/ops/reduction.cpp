#include "frontends/onnx/lowering.hpp"

namespace wootz::onnx {

std::span<const Lowering> reduction_lowerings() { return {}; }

}  // namespace wootz::onnx
