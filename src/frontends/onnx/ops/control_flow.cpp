#include "frontends/onnx/lowering.hpp"

namespace wootz::onnx {

std::span<const Lowering> control_flow_lowerings() { return {}; }

}  // namespace wootz::onnx
