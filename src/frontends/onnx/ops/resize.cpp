#include "frontends/onnx/lowering.hpp"

namespace wootz::onnx {

std::span<const Lowering> resize_lowerings() { return {}; }

}  // namespace wootz::onnx
