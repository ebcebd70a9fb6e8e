#include "frontends/onnx/lowering.hpp"

namespace wootz::onnx {

std::span<const Lowering> arithmetic_lowerings() { return {}; }

}  // namespace wootz::onnx
