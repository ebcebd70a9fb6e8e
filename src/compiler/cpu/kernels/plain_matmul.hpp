#pragma once

#include "compiler/cpu/kernels/contraction.hpp"
#include "compiler/cpu/kernels/pack.hpp"

// A matmul whose right operand is not in the tile's form: one that changes from call to call, or any in
// float64 or integers. Each task packs a block at a time into its own cache, and contract() does the rest.
// That counts both depth and columns in words, as pack.hpp describes.
namespace wootz::kernels {

// Copies a stretch of a row in the form that the tile reads. It fills the last vector.
template <class Element, class T>
[[gnu::noinline]] void pack_row(void* destination, const T* row, Index step, Index count) {
  constexpr u32 shift = same_type<T, i8> ? 128 : 0;  // Makes codes of signed bytes.
  Index done = 0;
  if constexpr (same_type<Element, i8> && has_quad_dot) {
    constexpr Index register_bytes = sizeof(Raw<u32>);
    for (; step == 1 && done + register_bytes <= count; done += register_bytes) {
      const Raw<u32> codes = load_words(row + done) ^ (shift ^ Dot<CodeQuad>::code_offset) * 0x01010101U;
      __builtin_memcpy(static_cast<u8*>(destination) + done, &codes, register_bytes);
    }
  }
  along(done, count, [&](Index i, auto n) WOOTZ_INLINE_LAMBDA {
    const Vec<T> elements = step == 1 ? load(row + i, n) : load_strided(row + i * step, step, n);
    if constexpr (same_type<Element, i8>) {
      Dot<CodeQuad>::store_codes(static_cast<u8*>(destination) + i * Dot<CodeQuad>::code_bytes,
                                 lane_cast<u32>(elements.raw) + shift);
    } else {
      store(static_cast<Element*>(destination) + i, convert<Element>(elements), All{});
    }
  });
}

// Where the codes of a row are stored `missing` short of their values, starts the sums with the difference.
[[gnu::noinline]] inline void add_column_sums(Block& block, i32 missing) {
  using Bytes = Dot<ByteQuad>;
  const Raw<u32> ones = broadcast<u32>(Bytes::code_bytes == 1 ? 0x01010101 : 0x00010001);
  constexpr int vectors = block_width / lanes;
  Raw<i32> totals[vectors] = {};
#pragma GCC unroll 1
  for (Index step = 0; step < block.depth.run; ++step) {
    const ByteQuad* const words = block.right.start_of<ByteQuad>(0) + step * block_width;
#pragma GCC unroll 4
    for (int v = 0; v < vectors; ++v) {
      for (int phase = 0; phase < Bytes::phases; ++phase)
        totals[v] = Bytes::add(totals[v], ones, Bytes::column(words + v * lanes, phase));
    }
  }
  auto* const sums = reinterpret_cast<i32*>(block.sums);
#pragma GCC unroll 1
  for (Index row = 0; row < block.rows; ++row) {
#pragma GCC unroll 4
    for (int v = 0; v < vectors; ++v) {
      i32* const sum = sums + row * block_width + v * lanes;
      store(sum, add(block.accumulates ? load(sum, All{}) : Vec<i32>{}, {totals[v] * missing}), All{});
    }
  }
  block.accumulates = true;
}

// In elements.
struct PlainStrides {
  Index depth = 0;
  Index left_step = 1;
  Index row_stride = 0;  // These three are the right operand's.
  Index column_stride = 1;
  Index panel_stride = panel_width;
};

// Both operands of contract(). The tile for `Right` multiplies elements of the type `Element`.
// Scratch holds the sums, then a band's rows, and then the block.
template <class Right, class Element, class FindLeft, class FindRight>
class PlainOperands {
  using Left = typename Dot<Right>::Left;
  using L = decltype(element_of((*static_cast<FindLeft*>(nullptr))(0, 0)));
  using R = decltype(element_of((*static_cast<FindRight*>(nullptr))(0)));
  static constexpr Index per_step = elements_per_step<Element>;
  static constexpr bool is_bytes = same_type<Right, ByteQuad>;
  static constexpr i32 missing = is_bytes ? Dot<ByteQuad>::code_offset - (same_type<L, i8> ? 128 : 0) : 0;

 public:
  WOOTZ_INLINE PlainOperands(const Call& call, const Grid& grid, const PlainStrides& strides, FindLeft left,
                             FindRight right)
      : columns_(grid.columns / words_per_column<Element>),
        strides_(strides),
        left_(left),
        right_(right),
        rows_(static_cast<u32*>(call.scratch) + grid.rows_per_task * block_width),
        panels_(rows_ + tallest_tile * packed_row_words) {}

  WOOTZ_INLINE const Right* operator()(Index /*batch*/) const {
    return reinterpret_cast<const Right*>(panels_);
  }

  WOOTZ_INLINE void start() { start_ = count_ = 0; }

  // Gives the region's next block its panels.
  WOOTZ_INLINE const Block& with_panels(const Block& planned, const Region& own) {
    start_ += count_;
    count_ = least(planned.depth.run * per_step, strides_.depth - start_);
    block_ = planned;
    block_.depth.step = is_bytes                                 ? Dot<ByteQuad>::code_bytes
                        : per_step == 1 && reads_rows_in_place() ? strides_.left_step
                                                                 : 1;
    block_.next = {};

    Matrix<R> source{right_(own.batch), strides_.row_stride, strides_.column_stride, strides_.panel_stride};
    const Index first_column = own.first_panel * panel_width / words_per_column<Element>;
    const Index room = own.panels * panel_width / words_per_column<Element>;
    const Index columns = least(room, columns_ - first_column);
    const Index step = strides_.row_stride * words_per_column<Element>;
    source.data = source.at(start_, first_column);
    const bool has_whole_panels = same_type<R, Element> && per_step == 1 && columns == room &&
                                  strides_.column_stride == 1 && strides_.panel_stride == panel_width;
    // Rows that are far apart would evict each other before a second band could read them.
    if (has_whole_panels && (own.rows <= tile_rows || step <= block_width)) {
      block_.right = {source.data, own.panels, panel_width, step};
    } else {
      BlockPacker<Element, R>::pack(panels_, source, count_, columns);
      block_.right = {panels_, own.panels, panel_width, block_width};
    }
    if constexpr (missing != 0) add_column_sums(block_, missing);
    return block_;
  }

  // The stretch of a row that meets that block.
  WOOTZ_INLINE const Left* row(Index batch, Index row) const {
    const L* const elements = left_(batch, row) + start_ * strides_.left_step;
    if (reads_rows_in_place()) return reinterpret_cast<const Left*>(elements);
    u32* const packed = rows_ + row % tile_rows * packed_row_words;
    pack_row<Element>(packed, elements, strides_.left_step, count_);
    return reinterpret_cast<const Left*>(packed);
  }

 private:
  WOOTZ_INLINE bool reads_rows_in_place() const {
    const bool has_form = is_bytes ? same_type<L, u8> && has_quad_dot && missing == 0 : same_type<L, Element>;
    return has_form && (per_step == 1 || (strides_.left_step == 1 && strides_.depth % per_step == 0));
  }

  Index columns_;
  PlainStrides strides_;
  FindLeft left_;
  FindRight right_;
  u32* rows_;
  u32* panels_;
  Block block_;
  Index start_ = 0;  // The block's stretch of depth, in elements.
  Index count_ = 0;
};

// As contract(), with a result of the type `Result`. The depth of `shape` must have a step of 0.
template <class Right, class Element, class Result, class FindLeft, class FindRight, class Prepare,
          class Epilogue>
WOOTZ_INLINE void contract_plain(const Call& call, Index task, const Grid& grid, const Contraction& shape,
                                 FindLeft left, FindRight right, Prepare prepare, Epilogue epilogue,
                                 const PlainStrides& strides) {
  constexpr int words = words_per_column<Element>;
  PlainOperands<Right, Element, FindLeft, FindRight> operands(call, grid, strides, left, right);
  contract(
      call, task, grid, shape,
      [&](Index batch, Index row) WOOTZ_INLINE_LAMBDA { return operands.row(batch, row); }, operands,
      [&](Index batch, Index row, Index word) WOOTZ_INLINE_LAMBDA { prepare(batch, row, word / words); },
      [&](Index batch, Index row, Index word, Vec<f32> bits, auto n) WOOTZ_INLINE_LAMBDA {
        Vec<Choose<(sizeof(Result) < sizeof(i32)), i32, Result>> sums{};
        __builtin_memcpy(&sums, &bits, sizeof(bits));
        if constexpr (words == 1) {
          epilogue(batch, row, word, convert<Result>(sums), n);
        } else {
          epilogue(batch, row, word / words, sums, Some{n / words});
        }
      });
}

}  // namespace wootz::kernels
