#include "frontends/onnx/lowering.hpp"

namespace wootz::onnx {

std::span<const Lowering> recurrent_lowerings() { return {}; }

}  // namespace wootz::onnx
