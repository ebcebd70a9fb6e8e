#include "frontends/onnx/lowering.hpp"

namespace wootz::onnx {

std::span<const Lowering> spectral_lowerings() { return {}; }

}  // namespace wootz::onnx
