#include "frontends/onnx/lowering.hpp"

namespace wootz::onnx {

std::span<const Lowering> attention_lowerings() { return {}; }

}  // namespace wootz::onnx
