// Weights of a few bits, with a scale for each block: in ONNX Runtime's layouts, and in GGUF's.

#include <algorithm>

#include "base/joined.hpp"
#include "compiler/ir/interpreter.hpp"
#include "compiler/ops/affine_quantization.hpp"
#include "compiler/ops/quantized_matrix.hpp"
#include "frontends/llm/tensor_types.hpp"
#include "frontends/onnx/narrow_types.hpp"
#include "frontends/onnx/ops/quantization.hpp"

namespace wootz::onnx {
namespace {

using ops::OptionalValue;
using ops::Value;

int read_code_bits(OnnxCall& c) {
  const int64_t bits = c.integer("bits", 4);
  require(bits == 2 || bits == 4 || bits == 8, "its codes must have 2, 4 or 8 bits, not {}", bits);
  return static_cast<int>(bits);
}

// A constant of `rows` rows that each start on a byte, as uint8 [rows, all that fit in those bytes].
Array unpacked_rows(OnnxCall& c, int input, int bits, int64_t rows, int64_t columns) {
  const Array packed = c.constant(input);
  const int64_t row_bytes = (columns * bits + 7) / 8;
  require(c.tensor(input).type == ElementType::uint8 && packed.element_count() == rows * row_bytes,
          "its input {} must be {} rows of {} bytes, not {}", input, rows, row_bytes,
          c.tensor(input).value.type());
  return unpack_fields(packed.bytes, bits, {rows, row_bytes * 8 / bits});
}

// float32 [rows, blocks]. They are packed as the codes are, or are floats, or else are the middle code.
Value block_zero_points(OnnxCall& c, int input, int bits, int64_t rows, int64_t blocks) {
  if (!c.has(input)) return c.builder().fill({DType::f32, {rows, blocks}}, 1 << (bits - 1));
  if (is_float(c.value(input).dtype())) return reshape(parameter(c, input), {rows, blocks});
  const Value codes =
      c.builder().constant(c.node().inputs[input], unpacked_rows(c, input, bits, rows, blocks));
  return convert(slice(codes, 1, 0, blocks), DType::f32);
}

Value nbits_product(OnnxCall& c, Value x, int64_t outputs, int64_t block) {
  const int bits = read_code_bits(c);
  const DType dtype = c.value(0).dtype();
  const int64_t depth = x.extent(1).value();
  const int64_t blocks = (depth + block - 1) / block;
  const auto evaluated = [&](Value parameters) {
    // The codes account for a fill's size, so it is not charged to the model's constants.
    if (parameters.node().is<ir::Fill>()) return ir::evaluate(parameters.node(), {});
    const std::optional<Array> array = c.known().constant(parameters);
    require(array.has_value(), "its scales and zero points must be constant");
    return array.value();
  };
  const ops::QuantizedMatrix weights = {
      .name = c.node().inputs[1],
      .codes = unpacked_rows(c, 1, bits, outputs, blocks * block),
      .zero_points = evaluated(block_zero_points(c, 3, bits, outputs, blocks)),
      .scales = evaluated(reshape(parameter(c, 2), {outputs, blocks})),
      .offsets = evaluated(c.builder().fill({DType::f32, {outputs, blocks}}, 0)),
      .dtype = dtype};
  x = pad(x, {0, 0}, {0, blocks * block - depth});
  constexpr int64_t allows_int8 = 4;
  const OptionalValue rounded =
      c.integer("accuracy_level", 0) == allows_int8 ? ops::linear_in_int8(x, weights, bits) : std::nullopt;
  return rounded ? *rounded : ops::block_linear(x, ops::in_blocks(c.builder(), weights));
}

Results matmul_nbits(OnnxCall& c) {
  const Value a = c.value(0);
  const int64_t depth = c.integer("K");
  const int64_t outputs = c.integer("N");
  const int64_t block = c.integer("block_size");
  const auto is_size = [](int64_t size) { return size > 0 && size < 1 << 28; };
  require(is_size(depth) && is_size(outputs), "its weights cannot have K={} and N={}", depth, outputs);
  require(is_size(block) && block % 16 == 0, "its block_size must be a multiple of 16, not {}", block);
  require(a.rank() > 0 && ops::wide_dtype(a.dtype()) == DType::f32, "it cannot multiply {}", a.type());
  require(!c.flag("weight_prepacked"),
          "its weights are packed for one kind of GPU; quantise the model without that");
  require(!c.has(4), "its g_idx, which reorders the blocks' weights, is not supported");

  const ir::Shape rows = without_last(a.shape());
  const Value x = assume_shape(widen(a), joined(rows, {depth}), "the last size of its input, and K");
  Value y = nbits_product(c, reshape(x, {product(rows), depth}), outputs, block);
  if (c.has(5)) y = y + reshape(parameter(c, 5), {outputs});
  return reshape(convert(y, a.dtype()), joined(rows, {outputs}));
}

Value dequantized_table(OnnxCall& c) {
  auto [codes, type] = c.tensor(0);
  const int axis = c.axis("quantize_axis", codes.rank(), 1);
  const int bits = type == ElementType::uint8 ? read_code_bits(c) : 0;
  c.ignore({"bits"});
  Value scales = parameter(c, 2);
  require(scales.rank() == codes.rank(), "{} is not the scales of {}", scales.type(), codes.type());
  OptionalValue zero;
  if (type == ElementType::uint8) {
    // The codes and their zero points are packed along the last axis.
    const auto rows_of = [&](Value x) {
      return c.fixed(product(without_last(x.shape())), "the size of its table");
    };
    const auto columns_of = [&](Value x) { return c.fixed(x.extent(-1), "the size of its table"); };
    const int64_t columns = columns_of(codes) * 8 / bits;
    codes =
        reshape(c.builder().constant(c.node().inputs[0], unpacked_rows(c, 0, bits, rows_of(codes), columns)),
                joined(without_last(codes.shape()), {columns}));
    zero = reshape(block_zero_points(c, 3, bits, rows_of(scales), columns_of(scales)), scales.shape());
  } else {
    zero = zero_point(c, 3, type);
  }
  int64_t block = c.integer("block_size", 128);
  if (block == 0) block = INT64_MAX;
  ir::Shape blocks = codes.shape();
  blocks[axis] = scales.extent(axis);
  const auto spread = [&](Value x) { return per_block_of(codes, axis, block, broadcast_to(x, blocks)); };
  return convert(ops::dequantize(codes, zero ? spread(*zero) : zero, spread(scales)), c.value(2).dtype());
}

// Unlike Gather, it gives zeros for an index that is out of range.
Results gather_block_quantized(OnnxCall& c) {
  const Value table = dequantized_table(c);
  const int axis = c.axis("gather_axis", table.rank(), 0);
  require(is_integer(c.value(1).dtype()), "its indices must be integers, not {}", c.value(1).dtype());
  Value indices = convert(c.value(1), DType::i64);
  const Value count = size_as(c.builder(), table.extent(axis), DType::i64);
  indices = select(indices < 0, indices + count, indices);
  const Value exists = (indices > -1) & (indices < count);
  const Value slices = slices_at(table, axis, select(exists, indices, 0));
  return select(reshape(exists, joined(exists.shape(), ir::Shape(table.rank() - axis - 1, 1))), slices, 0);
}

Results dequantize_packed(OnnxCall& c) {
  const std::string name = c.text("format", "");
  const llm::TensorType* type =
      name.starts_with("gguf:") ? llm::find_quantized_type(name.substr(5)) : nullptr;
  if (type == nullptr) fail("format='{}' is not supported", escaped(name));
  const DType result = c.native_dtype("output_dtype", ElementType::float32);
  require(is_float(result), "it cannot give {}", result);
  const std::vector<int64_t> sizes = c.integers("shape");
  const int block = type->format.block_weights();
  require(!sizes.empty() && std::ranges::min(sizes) >= 0 && sizes.back() % block == 0,
          "its shape must end in a multiple of {}, and have no negative size", block);
  const ir::Shape shape(sizes.begin(), sizes.end());
  const Array payload = c.constant(0);
  require(c.tensor(0).type == ElementType::uint8 &&
              payload.element_count() == floor_divide(product(shape), block) * type->block_bytes,
          "{} is not the bytes of a tensor of shape {} in {}", c.tensor(0).value.type(), shape, type->name);
  if (payload.element_count() == 0) return c.builder().fill({result, shape}, 0);

  const int64_t depth = sizes.back();
  const int64_t row_bytes = depth / block * type->block_bytes;
  const int64_t rows = payload.element_count() / row_bytes;
  const int64_t bytes = ir::panel_bytes(type->format, depth);
  const Array panels = Array::allocate(DType::u8, {1, (rows + ir::panel_width - 1) / ir::panel_width, bytes});
  std::ranges::fill(panels.mutable_elements<uint8_t>(), 0);
  for (int64_t row = 0; row < rows; ++row) {
    llm::pack_row(*type, payload.elements<std::byte>().subspan(row * row_bytes, row_bytes),
                  static_cast<int>(row % ir::panel_width),
                  panels.bytes.mutable_data() + row / ir::panel_width * bytes);
  }
  const ops::BlockMatrix matrix = {c.builder().constant(c.node().inputs[0], panels), type->format, rows,
                                   depth};
  return convert(reshape(block_rows(matrix, c.builder().iota({rows})), shape), result);
}

constexpr Lowering block_quantized_table[] = {
    {"DequantizePacked", dequantize_packed},
    {"com.microsoft.MatMulNBits", matmul_nbits},
    {"com.microsoft.GatherBlockQuantized", gather_block_quantized},
};

}  // namespace

std::span<const Lowering> block_quantized_lowerings() { return block_quantized_table; }

}  // namespace wootz::onnx
