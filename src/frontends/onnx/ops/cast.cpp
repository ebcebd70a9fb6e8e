#include "frontends/onnx/lowering.hpp"

namespace wootz::onnx {

std::span<const Lowering> cast_lowerings() { return {}; }

}  // namespace wootz::onnx
