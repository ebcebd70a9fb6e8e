#pragma once

#include <array>
#include <cmath>
#include <variant>

#include "base/array.hpp"
#include "base/block_format.hpp"
#include "compiler/ir/scalar_op.hpp"
#include "compiler/ir/size.hpp"
#include "compiler/ir/traits.hpp"

// The primitives. Each gives one tensor, whose dtype and shape are on its node. A tensor is a value: dense
// and row-major in meaning, wherever its elements end up. Nothing broadcasts or converts implicitly.
// traits.hpp explains the members that they have in common.

namespace wootz::ir {

struct Evaluation;
struct Graph;
struct Node;
class TypeRule;

// Maps the coordinates of a shape to positions in a row-major tensor: offset + sum(coordinate * stride).
struct Access {
  Sizes strides;
  Size offset;

  static void attributes(auto& list) {
    list.required("strides", &Access::strides);
    list.optional("offset", &Access::offset);
  }
  bool operator==(const Access&) const = default;
};

// How an int64 operand of Gather or Update moves the position: by stride * index.
// An index outside [0, extent) is an error.
struct IndexedAxis {
  Size extent;
  Size stride;
  bool wraps = false;  // An index in [-extent, 0) counts from the end.
  bool operator==(const IndexedAxis&) const = default;
};

// A literal: `integer` for bool and integer dtypes, else `real`. The builder rounds it to the node's dtype.
struct Scalar {
  int64_t integer = 0;
  double real = 0;
  bool operator==(const Scalar& other) const;  // By bits, so NaN equals itself and -0 is not 0.
};

// An argument of the call. Graph::inputs gives their order.
struct Input {
  std::string name;
  // Where the source model's results depend on how the caller's tensor lies in memory, a call must have
  // these. The compiler only carries them.
  Sizes strides;
  std::optional<int64_t> storage_offset;

  static constexpr Traits traits{
      .name = "input", .category = Category::memory, .folds = false, .is_shareable = false};
  static void attributes(auto& list) {
    list.positional(&Input::name);
    list.optional("strides", &Input::strides);
    list.optional("offset", &Input::storage_offset);
  }
  void check(const TypeRule& rule) const;
  Array evaluate(const Evaluation& node) const;
  bool operator==(const Input&) const = default;
};

// A weight. Generated code reads it from memory and never depends on its values.
struct Constant {
  std::string name;
  Array data;

  static constexpr Traits traits{.name = "constant", .category = Category::memory};
  static void attributes(auto& list) {
    list.positional(&Constant::name);
    list.positional(&Constant::data);
  }
  void check(const TypeRule& rule) const;
  Array evaluate(const Evaluation& node) const;
  uint64_t hash() const;
  bool operator==(const Constant& other) const;  // The same memory, whatever the name.
};

// The value that a piece of state has when the call starts. Entry points share state by name.
struct State {
  std::string name;
  Array initial;

  static constexpr Traits traits{.name = "state", .category = Category::memory, .folds = false};
  static void attributes(auto& list) {
    list.positional(&State::name);
    list.positional(&State::initial);
  }
  void check(const TypeRule& rule) const;
  Array evaluate(const Evaluation& node) const;
  uint64_t hash() const;
  bool operator==(const State& other) const { return name == other.name; }
};

// Elements that nothing reads before an Update has written them.
struct Undefined {
  static constexpr Traits traits{
      .name = "undefined", .category = Category::memory, .folds = false, .is_shareable = false};
  void check(const TypeRule& rule) const;
  Array evaluate(const Evaluation& node) const;
  bool operator==(const Undefined&) const = default;
};

struct Fill {
  Scalar value;

  static constexpr Traits traits{.name = "fill", .category = Category::literal};
  static void attributes(auto& list) { list.positional(&Fill::value); }
  void check(const TypeRule& rule) const;
  Array evaluate(const Evaluation& node) const;
  bool operator==(const Fill&) const = default;
};

// int64, with every element equal to a size.
struct FillSize {
  Size value;

  static constexpr Traits traits{.name = "fill_size", .category = Category::literal, .folds = false};
  static void attributes(auto& list) { list.positional(&FillSize::value); }
  void check(const TypeRule& rule) const;
  Array evaluate(const Evaluation& node) const;
  bool operator==(const FillSize&) const = default;
};

// int64, with every element equal to its own row-major position.
struct Iota {
  static constexpr Traits traits{.name = "iota", .category = Category::literal};
  void check(const TypeRule& rule) const;
  Array evaluate(const Evaluation& node) const;
  bool operator==(const Iota&) const = default;
};

// (source). Every reshape, permutation, slice, flip, broadcast and sliding window.
struct View {
  Access access;

  static constexpr Traits traits{.name = "view", .category = Category::view};
  static void attributes(auto& list) { list.included(&View::access); }
  void check(const TypeRule& rule) const;
  Array evaluate(const Evaluation& node) const;
  bool operator==(const View&) const = default;
};

// (source, indices...), with indices in the shape of the result: a View that also depends on data.
struct Gather {
  Access access;
  std::vector<IndexedAxis> indexed;

  static constexpr Traits traits{.name = "gather",
                                 .category = Category::in_loops,
                                 .operands = Reads::elementwise,
                                 .first_operand = Reads::dense};
  static void attributes(auto& list) {
    list.included(&Gather::access);
    list.optional("index", &Gather::indexed);
  }
  void check(const TypeRule& rule) const;
  Array evaluate(const Evaluation& node) const;
  std::optional<Size> elements_read(const Graph& graph, const Node& node, size_t operand) const;
  bool operator==(const Gather&) const = default;
};

// (base, values, indices...), with indices in the shape of values: base, with each of the values written
// where the same Gather would read. Without indices the positions are distinct; with them, the last write
// wins.
struct Update {
  Access access;
  std::vector<IndexedAxis> indexed;
  bool accumulates = false;           // Combine with what is there, in order. Only with indices.
  ScalarOp combiner = ScalarOp::add;  // Or mul, min or max.
  bool is_unordered = false;          // Of writes that meet, any may win. So a GPU makes them all at once.

  static constexpr Traits traits{.name = "update",
                                 .category = Category::in_loops,
                                 .operands = Reads::elementwise,
                                 .first_operand = Reads::strided};
  static void attributes(auto& list) {
    list.included(&Update::access);
    list.optional("index", &Update::indexed);
    list.optional("accumulates", &Update::accumulates);
    list.optional("with", &Update::combiner);
    list.optional("unordered", &Update::is_unordered);
  }
  void check(const TypeRule& rule) const;
  Array evaluate(const Evaluation& node) const;
  std::optional<Size> elements_read(const Graph& graph, const Node& node, size_t operand) const;
  bool operator==(const Update&) const = default;
};

// (parts...)
struct Concat {
  int axis = 0;

  static constexpr Traits traits{.name = "concat", .category = Category::in_loops};
  static void attributes(auto& list) { list.required("axis", &Concat::axis); }
  void check(const TypeRule& rule) const;
  Array evaluate(const Evaluation& node) const;
  bool operator==(const Concat&) const = default;
};

// (source). The amounts, one for each axis, are never negative.
struct Pad {
  Sizes before;
  Sizes after;
  Scalar value;

  static constexpr Traits traits{.name = "pad", .category = Category::in_loops};
  static void attributes(auto& list) {
    list.required("before", &Pad::before);
    list.required("after", &Pad::after);
    list.required("value", &Pad::value);
  }
  void check(const TypeRule& rule) const;
  Array evaluate(const Evaluation& node) const;
  bool operator==(const Pad&) const = default;
};

// (operands...), all in the shape of the result.
struct Pointwise {
  ScalarOp op = ScalarOp::copy;
  // Its result will be rounded to a narrow type, so a kernel may use a quicker approximation.
  // docs/reference/accuracy.md has the bounds.
  bool rough = false;

  static constexpr Traits traits{.name = "pointwise",
                                 .category = Category::in_loops,
                                 .operands = Reads::elementwise,
                                 .takes_batches = true};
  static void attributes(auto& list) { list.optional("rough", &Pointwise::rough); }
  void check(const TypeRule& rule) const;
  Array evaluate(const Evaluation& node) const;
  bool operator==(const Pointwise&) const = default;
};

// (source). Combines away its last `axes` axes with add, mul, min or max. No elements give the identity.
struct Reduce {
  ScalarOp op = ScalarOp::add;
  int axes = 1;

  static constexpr Traits traits{.name = "reduce",
                                 .category = Category::in_loops,
                                 .operands = Reads::elementwise,
                                 .takes_batches = true};
  static void attributes(auto& list) {
    list.positional(&Reduce::op);
    list.required("axes", &Reduce::axes);
  }
  void check(const TypeRule& rule) const;
  Array evaluate(const Evaluation& node) const;
  bool operator==(const Reduce&) const = default;
};

// (source). The running combination along the last axis, each element included in its own result.
struct Scan {
  ScalarOp op = ScalarOp::add;

  static constexpr Traits traits{
      .name = "scan", .category = Category::in_loops, .operands = Reads::elementwise, .takes_batches = true};
  static void attributes(auto& list) { list.positional(&Scan::op); }
  void check(const TypeRule& rule) const;
  Array evaluate(const Evaluation& node) const;
  bool operator==(const Scan&) const = default;
};

// A packed matrix [k, n] is stored as [ceil(n / panel_width), k, panel_width], with zeros past column n.
// Where both operands of a product are bfloat16 and k is even, it may be `paired`: [ceil(n / panel_width),
// k / 2, 2 * panel_width], with two consecutive elements of each column side by side.
inline constexpr int64_t panel_width = 16;

// Matmul, Conv and Attention sum in the dtype of their result. Where that is float32, each operand may also
// be float16, bfloat16, int8 or uint8, and means its exact value.

// ([batch..., m, k], [batch..., k, n]) to [batch..., m, n], in any numeric dtype. int32 may also take bytes.
struct Matmul {
  bool packed = false;  // The right operand is [batch..., panels, k, panel_width].
  bool paired = false;

  static constexpr Traits traits{.name = "matmul",
                                 .category = Category::step_with_epilogue,
                                 .takes_batches = true,
                                 .sums_products = true};
  static void attributes(auto& list) {
    list.optional("packed", &Matmul::packed);
    list.optional("paired", &Matmul::paired);
  }
  void check(const TypeRule& rule) const;
  Array evaluate(const Evaluation& node) const;
  Size flops(const Graph& graph, const Node& node) const;
  bool operator==(const Matmul&) const = default;
};

// Each pair is (vertical, horizontal).
struct Window {
  std::array<int64_t, 2> extent{1, 1};
  std::array<int64_t, 2> stride{1, 1};
  std::array<int64_t, 2> dilation{1, 1};
  std::array<int64_t, 2> padding{0, 0};  // Zeros on both sides.

  static void attributes(auto& list) {
    list.required("window", &Window::extent);
    list.optional("stride", &Window::stride);
    list.optional("dilation", &Window::dilation);
    list.optional("padding", &Window::padding);
  }
  bool operator==(const Window&) const = default;
};

// To float32, channels last: ([n, h, w, channels], [groups, depth, filters / groups]) to [n, h', w',
// filters]. Depth runs over (window row, window column, channel of the group). Until lower-integer-products,
// it may also be of integers, to int32.
struct Conv {
  Window window;
  int64_t groups = 1;
  bool packed = false;  // The weights are [groups, panels, depth, panel_width].
  // If not 0, the window is a plain 3 x 3 in one group, and the weights are for tiles of this side. Their
  // depth then runs over (row of points, column of points, channel), as compiler/ir/primitives/winograd.hpp
  // describes. Both operands are then float32.
  int64_t winograd = 0;
  bool paired = false;  // Only with an even number of channels in each group.

  static constexpr Traits traits{
      .name = "conv", .category = Category::step_with_epilogue, .sums_products = true};
  static void attributes(auto& list) {
    list.included(&Conv::window);
    list.optional("groups", &Conv::groups);
    list.optional("winograd", &Conv::winograd);
    list.optional("packed", &Conv::packed);
    list.optional("paired", &Conv::paired);
  }
  void check(const TypeRule& rule) const;
  Array evaluate(const Evaluation& node) const;
  Size flops(const Graph& graph, const Node& node) const;
  bool operator==(const Conv&) const = default;
};

// (image, panels): a Conv with int8 weights, which primitives/quantized_panels.hpp lays out, and whose sums
// are integers. A linear layer is one with a window of a single pixel. Each window is cut into blocks of
// depth, and the blocks' sums are added in float32.
//
// A uint8 image stands for its codes less the zero point. A float image is rounded to such codes, ties to
// even, with a scale for each block that takes its largest magnitude to 255 less the zero point. That is 128,
// or 0 for an image with nothing negative.
struct QuantizedProduct {
  Window window;
  int64_t groups = 1;
  int64_t block = 4;  // A multiple of 4.
  int64_t zero_point = 128;

  static constexpr Traits traits{.name = "quantized_product",
                                 .category = Category::step_with_epilogue,
                                 .operands = Reads::dense,
                                 .first_operand = Reads::strided,
                                 .sums_products = true};
  static void attributes(auto& list) {
    list.included(&QuantizedProduct::window);
    list.optional("groups", &QuantizedProduct::groups);
    list.required("block", &QuantizedProduct::block);
    list.required("zero", &QuantizedProduct::zero_point);
  }
  void check(const TypeRule& rule) const;
  Array evaluate(const Evaluation& node) const;
  Size flops(const Graph& graph, const Node& node) const;
  bool operator==(const QuantizedProduct&) const = default;
};

// float32 softmax(scale * q k^T + mask) v, from q [batch, heads, queries, d], k [batch, kv heads, keys, d],
// v [batch, kv heads, keys, dv] and an optional mask [batch, heads, queries, keys], to
// [batch, queries, heads, dv]. Consecutive heads share a kv head. A query with every score at -inf gives
// zeros. Where q, k and v are all bfloat16, a kernel may round the softmax's weights to bfloat16 too.
struct Attention {
  float scale = 1;
  bool causal = false;  // Query i sees keys 0 to i.
  // In place of a mask and of `causal`, int64 [queries, 2] gives each query the first key that it sees and
  // the one after its last. Both are clamped to the keys.
  bool ranged = false;
  // These give the exact meaning of attention that a model spells out. None goes with the two above.
  bool keeps_nan = false;  // As after a plain softmax, a query whose scores are all -inf gives NaN.
  bool drops_nan = false;  // Weights that would be NaN are 0.
  // An element of the mask that is below this takes the place of the score, as in masked_fill.
  float replaces_below = -HUGE_VALF;

  static constexpr Traits traits{
      .name = "attention", .category = Category::step_with_epilogue, .sums_products = true};
  static void attributes(auto& list) {
    list.required("scale", &Attention::scale);
    list.optional("causal", &Attention::causal);
    list.optional("ranged", &Attention::ranged);
    list.optional("keeps_nan", &Attention::keeps_nan);
    list.optional("drops_nan", &Attention::drops_nan);
    list.optional("replaces_below", &Attention::replaces_below);
  }
  void check(const TypeRule& rule) const;
  Array evaluate(const Evaluation& node) const;
  Size flops(const Graph& graph, const Node& node) const;
  bool operator==(const Attention&) const = default;
};

// (x, panels, experts?): a linear layer from float32 [rows, depth] to float32 [rows, outputs], whose weights
// are uint8 [experts, ceil(outputs / panel_width), bytes], as base/block_layout.hpp describes. Against codes,
// each stretch of x that meets one of the format's blocks is first rounded to int8, with a scale that makes
// its largest magnitude 127. For many rows, a GPU may instead round both operands to 16-bit floats.
struct BlockMatmul {
  BlockFormat format;
  bool by_expert = false;  // The last operand is int64 [rows]. An expert that does not exist is an error.

  static constexpr Traits traits{.name = "block_matmul",
                                 .category = Category::step_with_epilogue,
                                 .operands = Reads::dense,
                                 .sums_products = true};
  static void attributes(auto& list) {
    list.included(&BlockMatmul::format);
    list.optional("by_expert", &BlockMatmul::by_expert);
  }
  void check(const TypeRule& rule) const;
  Array evaluate(const Evaluation& node) const;
  Size flops(const Graph& graph, const Node& node) const;
  std::optional<Size> elements_read(const Graph& graph, const Node& node, size_t operand) const;
  bool operator==(const BlockMatmul&) const = default;
};

// (panels, int64 [count]) to float32 [count, depth]: rows of such a weight. One that does not exist is an
// error.
struct BlockRows {
  BlockFormat format;
  int64_t rows = 0;

  static constexpr Traits traits{
      .name = "block_rows", .category = Category::step_with_epilogue, .operands = Reads::dense};
  static void attributes(auto& list) {
    list.included(&BlockRows::format);
    list.required("rows", &BlockRows::rows);
  }
  void check(const TypeRule& rule) const;
  Array evaluate(const Evaluation& node) const;
  std::optional<Size> elements_read(const Graph& graph, const Node& node, size_t operand) const;
  bool operator==(const BlockRows&) const = default;
};

// (q, keys, values, positions): float32 [tokens, heads, depth] in and out, with keys and values of float32 or
// float16 [kv heads, slots, depth]. A query at the int64 position p sees each t >= 0 in (p - window, p], in
// slot t % slots, or else gives zeros. The result may come in parts, as docs/reference/ir.md describes.
struct CachedAttention {
  float scale = 1;
  int64_t window = 1;  // At most the slots.

  static constexpr Traits traits{.name = "cached_attention",
                                 .category = Category::step,
                                 .operands = Reads::dense,
                                 .sums_products = true};
  static void attributes(auto& list) {
    list.required("scale", &CachedAttention::scale);
    list.required("window", &CachedAttention::window);
  }
  void check(const TypeRule& rule) const;
  Array evaluate(const Evaluation& node) const;
  // It has no flops(), which only the positions could tell.
  std::optional<Size> elements_read(const Graph& graph, const Node& node, size_t operand) const;
  bool operator==(const CachedAttention&) const = default;
};

// The positions in a page of a KV cache.
inline constexpr int64_t page_tokens = 64;

// Attention of tokens of many sequences to a KV cache in pages: float32 [tokens, heads, depth] in and out. A
// query at position p sees each t in [0, p] within its window, in slot t % page_tokens of the page
// table[sequence][t / page_tokens]. An index that it needs and that is out of range is an error. The result
// may come in parts, and such parts may be one more operand, as docs/reference/ir.md describes. The keys may
// also be laid out like the values, so that one pool can be both, as in latent attention. For many tokens and
// pools of float16 or int8, a GPU may round the queries, the keys, the values and the softmax's weights to
// float16.
struct PagedAttention {
  enum Operand : uint8_t {
    q,
    positions,     // int64 [tokens]
    sequences,     // The same.
    table,         // int64 [sequences, columns]
    keys,          // [pages, kv heads, page_tokens / panel_width, depth, panel_width]
    values,        // [pages, kv heads, page_tokens, depth], like the keys in float32, float16 or int8.
    key_scales,    // Only for int8: float32 [pages, kv heads, page_tokens]
    value_scales,  // The same.
  };
  float scale = 1;
  int64_t window = 0;  // Zero is no limit.
  int64_t parts = 1;   // Part i has the columns of the table that leave the remainder i.

  static constexpr Traits traits{
      .name = "paged_attention", .category = Category::step, .operands = Reads::dense, .sums_products = true};
  static void attributes(auto& list) {
    list.required("scale", &PagedAttention::scale);
    list.optional("window", &PagedAttention::window);
    list.optional("parts", &PagedAttention::parts);
  }
  // All but the parts.
  static constexpr size_t usual_operands(DType stored) {
    return (stored == DType::i8 ? value_scales : values) + 1;
  }
  void check(const TypeRule& rule) const;
  Array evaluate(const Evaluation& node) const;
  std::optional<Size> elements_read(const Graph& graph, const Node& node, size_t operand) const;
  bool operator==(const PagedAttention&) const = default;
};

// What the two recurrent primitives share. A sequence's state is in one slot of a float32 pool, whose first
// axis runs over the slots. The tokens are taken in order. Each starts from the slot that `loads` names, from
// the state that the token before it left, or from zeros, and leaves its state in the slot that `stores`
// names, unless that is negative. A slot past the pool's end is an error.
//
// A node gives either the tokens' outputs or the pool, which it may then overwrite as an Update does. When
// one of the second kind directly follows one of the first with the same operands, they are one step.
struct Recurrent {
  enum Operand : uint8_t {
    pool,
    loads,   // int64 [tokens]
    stores,  // The same.
  };
  // Among the loads. For the first token, it means zeros, as all lower numbers do.
  static constexpr int64_t previous_token = -1;

  bool gives_pool = false;

  static void attributes(auto& list) { list.optional("gives_pool", &Recurrent::gives_pool); }
  bool operator==(const Recurrent&) const = default;
};

// A causal convolution of each channel, float32 [tokens, channels] in and out. The state is the latest
// inputs, oldest first: [taps - 1, channels].
struct ShortConv {
  enum Operand : uint8_t {
    x = Recurrent::stores + 1,
    weights,  // [taps, channels], with the last for the token itself.
  };
  Recurrent recurrent;

  static constexpr Traits traits{.name = "short_conv",
                                 .category = Category::step,
                                 .operands = Reads::dense,
                                 .sums_products = true,
                                 .folds = false};
  static void attributes(auto& list) { list.included(&ShortConv::recurrent); }
  void check(const TypeRule& rule) const;
  Array evaluate(const Evaluation& node) const;
  Size flops(const Graph& graph, const Node& node) const;
  std::optional<Size> elements_read(const Graph& graph, const Node& node, size_t operand) const;
  bool operator==(const ShortConv&) const = default;
};

// Mamba 2's scan, or the gated delta rule, to float32 [tokens, heads, width]. The state is a matrix S for
// each head, [heads, depth, width]. A token multiplies it by its decay, adds k (strength v)^T, and gives
// S^T q. With the delta rule, it first takes from v what the decayed state already holds for its key, S^T k.
struct LinearAttention {
  enum Operand : uint8_t {
    q = Recurrent::stores + 1,  // [tokens, key heads, depth]. Consecutive heads share a key head.
    k,                          // The same.
    v,                          // [tokens, heads, width]
    decay,                      // [tokens, heads]
    strength,                   // The same.
  };
  Recurrent recurrent;
  bool delta_rule = false;

  static constexpr Traits traits{.name = "linear_attention",
                                 .category = Category::step,
                                 .operands = Reads::dense,
                                 .sums_products = true,
                                 .folds = false};
  static void attributes(auto& list) {
    list.optional("delta_rule", &LinearAttention::delta_rule);
    list.included(&LinearAttention::recurrent);
  }
  void check(const TypeRule& rule) const;
  Array evaluate(const Evaluation& node) const;
  Size flops(const Graph& graph, const Node& node) const;
  std::optional<Size> elements_read(const Graph& graph, const Node& node, size_t operand) const;
  bool operator==(const LinearAttention&) const = default;
};

// (keys, ranks?) to int64: the positions, along their last axis, of the first keys in sorted order, or of
// those at the int64 ranks. Ranks are clamped to the row. Equal keys keep their order, and NaN is the
// largest.
struct Sort {
  bool descending = false;

  static constexpr Traits traits{
      .name = "sort", .category = Category::step, .operands = Reads::dense, .takes_batches = true};
  static void attributes(auto& list) { list.optional("descending", &Sort::descending); }
  void check(const TypeRule& rule) const;
  Array evaluate(const Evaluation& node) const;
  bool operator==(const Sort&) const = default;
};

// (signal): the discrete Fourier transform along the last axis, in float32 or float64 and not scaled. The
// axis before that holds the real and imaginary parts. A complex [..., 2, n] gives the same shape, and a real
// [..., 1, n] gives its first frequencies, [..., 2, n / 2 + 1]. It is never folded, since evaluate() takes
// quadratic time.
struct Fft {
  static constexpr Traits traits{.name = "fft",
                                 .category = Category::step,
                                 .operands = Reads::dense,
                                 .takes_batches = true,
                                 .sums_products = true,
                                 .folds = false};
  static Shape result_shape(const Shape& signal);
  void check(const TypeRule& rule) const;
  Array evaluate(const Evaluation& node) const;
  Size flops(const Graph& graph, const Node& node) const;
  bool operator==(const Fft&) const = default;
};

// (source): its bytes from `offset` on, as the result's type. The offset is whole elements of that type.
struct Reinterpret {
  Size offset;

  static constexpr Traits traits{
      .name = "reinterpret", .category = Category::in_loops, .operands = Reads::whole};
  static void attributes(auto& list) { list.optional("offset", &Reinterpret::offset); }
  void check(const TypeRule& rule) const;
  Array evaluate(const Evaluation& node) const;
  bool operator==(const Reinterpret&) const = default;
};

// (int64 of rank 0), which it passes on. It gives a symbol that value, for all later nodes and for guards. A
// value outside the symbol's range is an error.
struct Measure {
  Size symbol;

  static constexpr Traits traits{.name = "measure",
                                 .category = Category::in_loops,
                                 .operands = Reads::elementwise,
                                 .has_effect = true,
                                 .folds = false};
  static void attributes(auto& list) { list.positional(&Measure::symbol); }
  void check(const TypeRule& rule) const;
  Array evaluate(const Evaluation& node) const;
  bool operator==(const Measure&) const = default;
};

// (bool of rank 0, subject?) to that bool. If it is false, the call fails with the message. The subject, an
// int64 or a float64 of rank 0, is the number that a failure reports.
struct Assert {
  std::string message;

  static constexpr Traits traits{.name = "assert",
                                 .category = Category::in_loops,
                                 .operands = Reads::elementwise,
                                 .has_effect = true,
                                 .folds = false};
  static void attributes(auto& list) { list.positional(&Assert::message); }
  void check(const TypeRule& rule) const;
  Array evaluate(const Evaluation& node) const;
  bool operator==(const Assert&) const = default;
};

// (bool of rank 0, the body's inputs...) to uint8. If the bool is true, runs the body until its one output,
// another such bool, is false. The body may write its first `carried` inputs and has no state. The result
// holds the last values of those inputs, at carried_offsets(), with undefined bytes between. It is never
// folded, since it might not end.
struct Loop {
  std::shared_ptr<const Graph> body;
  int carried = 0;

  static constexpr Traits traits{.name = "loop",
                                 .category = Category::step,
                                 .operands = Reads::whole,
                                 .folds = false,
                                 .is_shareable = false};
  static void attributes(auto& list) {
    list.required("body", &Loop::body);
    list.required("carries", &Loop::carried);
  }
  void check(const TypeRule& rule) const;
  Array evaluate(const Evaluation& node) const;
  bool operator==(const Loop&) const = default;
};

using Op = std::variant<Input, Constant, State, Undefined, Fill, FillSize, Iota, View, Gather, Update, Concat,
                        Pad, Pointwise, Reduce, Scan, Matmul, Conv, QuantizedProduct, Attention, BlockMatmul,
                        BlockRows, CachedAttention, PagedAttention, ShortConv, LinearAttention, Sort, Fft,
                        Reinterpret, Measure, Assert, Loop>;

const Traits& traits_of(const Op& op);
// "view", "matmul"; for Pointwise, the scalar operation's name.
std::string_view name_of(const Op& op);

}  // namespace wootz::ir
