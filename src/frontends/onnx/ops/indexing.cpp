#include "frontends/onnx/lowering.hpp"

namespace wootz::onnx {

std::span<const Lowering> indexing_lowerings() { return {}; }

}  // namespace wootz::onnx
