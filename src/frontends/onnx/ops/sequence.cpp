#include "frontends/onnx/lowering.hpp"

namespace wootz::onnx {

std::span<const Lowering> sequence_lowerings() { return {}; }

}  // namespace wootz::onnx
