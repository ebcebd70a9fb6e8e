#include "frontends/onnx/lowering.hpp"

namespace wootz::onnx {

std::span<const Lowering> factory_lowerings() { return {}; }

}  // namespace wootz::onnx
