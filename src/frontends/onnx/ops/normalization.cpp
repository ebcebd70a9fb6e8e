#include "frontends/onnx/lowering.hpp"

namespace wootz::onnx {

std::span<const Lowering> normalization_lowerings() { return {}; }

}  // namespace wootz::onnx
