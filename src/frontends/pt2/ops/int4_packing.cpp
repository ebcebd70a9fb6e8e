// The outputs are cut into blocks, of which the last may be shorter. A block is [depth, its outputs / 2]
// bytes. With AVX2 or AVX-512, a byte of a whole block has one output from each half of the block. Any other
// byte has two neighbours. The earlier output is in the low bits.

#include "frontends/pt2/ops/int4_packing.hpp"

#include <cstdlib>

#include "base/error.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/shape.hpp"
#include "runtime/cpu/cpu_features.hpp"

namespace wootz::pt2 {
namespace {

using ir::Size;
using ops::Value;

// Which of its builds of a kernel PyTorch runs here.
std::string_view pytorch_cpu_capability() {
  if (const char* chosen = std::getenv("ATEN_CPU_CAPABILITY")) return chosen;
  const runtime::Features features = runtime::host_features();
  if (features.has(runtime::Feature::avx512)) return "avx512";
  return features.has(runtime::Feature::avx2) ? "avx2" : "default";
}

// [blocks, depth, width / 2] to [depth, blocks * width].
Value unpack_blocks(Value bytes, bool splits_halves) {
  const int axis = splits_halves ? 2 : 3;
  const Value codes =
      ops::concat({unsqueeze(bytes & like(bytes, 15), axis), unsqueeze(bytes / 16, axis)}, axis);
  return reshape(transpose(codes, 0, 1), {bytes.extent(1), bytes.extent(0) * bytes.extent(2) * 2});
}

}  // namespace

Value unpack_int4(Value packed) {
  require(runtime::host_architecture == runtime::Architecture::x86_64,
          "its weights are packed for this CPU, in a way that Wootz knows only for x86-64; quantise with "
          "torchao's IntxWeightOnlyConfig");
  require(packed.dtype() == DType::u8 && packed.rank() == 2 && ir::is_static(packed.shape()) &&
              packed.extent(0).value() % 2 == 0,
          "{} is not a packed matrix of int4", packed.type());
  const std::string_view capability = pytorch_cpu_capability();
  const int64_t width = capability == "avx512" ? 64 : 32;
  const int64_t outputs = packed.extent(0).value();
  const Size depth = packed.extent(1) * 2;
  const auto blocks = [&](int64_t first_output, int64_t count, int64_t each) {
    return view(packed, {count, depth, each / 2},
                {{depth * (each / 2), each / 2, 1}, depth * (first_output / 2)});
  };
  const int64_t rest = outputs % width;
  return ops::concat({unpack_blocks(blocks(0, outputs / width, width), capability != "default"),
                      unpack_blocks(blocks(outputs - rest, 1, rest), false)},
                     1);
}

}  // namespace wootz::pt2
