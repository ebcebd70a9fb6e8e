#include "frontends/onnx/lowering.hpp"

namespace wootz::onnx {

std::span<const Lowering> microsoft_lowerings() { return {}; }

}  // namespace wootz::onnx
