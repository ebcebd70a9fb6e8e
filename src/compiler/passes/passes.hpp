#pragma once

#include <functional>

#include "compiler/passes/pass.hpp"

// Each pass is one function in the file of its name. Each keeps the graph's meaning and leaves no dead node.
// One that finds nothing to change gives no graph. The pipeline.hpp files here and in compiler/cpu and
// compiler/cuda give their order. A pass that only one device uses is in that device's folder.

namespace wootz::passes {

// Drops what no output or write depends on. Inputs stay.
std::optional<ir::Graph> remove_dead_code(const ir::Graph& graph);

// Afterwards no view reads another view or a fill, and none is the identity. Where strides cannot express two
// views as one, a copy stands between them. All later passes need this.
std::optional<ir::Graph> merge_views(const ir::Graph& graph);

// Removes operations that do nothing, for every input. Afterwards nothing computes an empty tensor.
std::optional<ir::Graph> simplify(const ir::Graph& graph);

// Afterwards no two nodes are the same operation on the same operands.
std::optional<ir::Graph> share_subexpressions(const ir::Graph& graph);

// An int32 product of 8-bit codes less their zero points becomes a float32 one, for the next but one pass to
// find, if that is exact or if the sums only go on to be floats. Any other int32 Conv becomes a Matmul.
std::optional<ir::Graph> lower_integer_products(const ir::Graph& graph);

// Where a model dequantises codes only to move them, take their maximum or pad them, and quantises them
// again, the codes are moved instead. So are codes that are padded on their way to a product.
std::optional<ir::Graph> move_codes(const ir::Graph& graph);

// Must precede the choice of layout and constant folding, which would hide what it looks for. Where a product
// or a lookup dequantises 8-bit constants, it reads the codes instead, in 4 bits if they fit. A product whose
// activations are codes too becomes a QuantizedProduct.
std::optional<ir::Graph> recognize_quantized(const ir::Graph& graph);

// Needs shared subexpressions, and must precede the choice of layout. Puts together what exporters take
// apart: attention, norms, GELU and RoPE. It is in the folder `patterns`.
std::optional<ir::Graph> recognize_patterns(const ir::Graph& graph);

// Lets Matmul, Conv and Attention read 16-bit weights, state and inputs without a conversion, and widens a
// large 16-bit constant only after it is sliced or indexed. Activations stay float32, unless all of a
// product's factors were bfloat16, which CPUs multiply as it is.
std::optional<ir::Graph> narrow_operands(const ir::Graph& graph);

// Takes an index that only counts along axes, and that is known to be in range, as strides. So a Gather of
// such indices is a view, and a scatter with them is a plain Update.
std::optional<ir::Graph> resolve_indices(const ir::Graph& graph);

// Evaluates what depends only on constants, unless the result would dwarf them or widen a large one of 8 or
// 16 bits. Views stay views.
std::optional<ir::Graph> fold_constants(const ir::Graph& graph);
// The same, but it leaves large weights pending if the context lets it. No later pass may read a weight.
std::optional<ir::Graph> fold_last_constants(const ir::Graph& graph, const PassContext& context);

// Makes each operation work in the order that its operand has in memory, and only once along an axis that is
// broadcast. Permutations sink until they cancel, which keeps a convolutional network channels-last.
std::optional<ir::Graph> choose_layout(const ir::Graph& graph);

// Needs folded constants and a chosen layout. Folds constant scales and shifts of a contraction's columns, as
// batch norm has, into its weights and one bias. 16-bit weights would have to be rounded again, so they stay.
std::optional<ir::Graph> fold_scales(const ir::Graph& graph, const PassContext& context);

// Needs folded constants. Makes one matmul of those that apply different weights of one dtype to the same
// tensor.
std::optional<ir::Graph> merge_matmuls(const ir::Graph& graph, const PassContext& context);

// Must come just before pack_weights. Where a constant is both a table that a Gather looks up and the weights
// of a Matmul, in any graphs of the module, both read one packed copy. The two passes above leave such
// weights alone.
std::optional<ir::Graph> tie_embeddings(const ir::Graph& graph, const PassContext& context);

// Afterwards the right operand of each Matmul and Conv is cut into panels, but for depthwise convolutions
// and for float32 matmuls in which it changes with each call.
std::optional<ir::Graph> pack_weights(const ir::Graph& graph);
// The same, but only for the chosen ones, and in pairs only where that is allowed.
using ProductFilter = std::function<bool(const ir::Node& product)>;
std::optional<ir::Graph> pack_chosen_weights(const ir::Graph& graph, const ProductFilter& is_chosen,
                                             const ProductFilter& may_pair);

// As pack_weights, but leaves a Matmul whose right operand changes with each call, unless many tasks will
// read it. Their kernel packs a block at a time. It also leaves those with very few columns, and convolutions
// in narrow groups. A weight that some product of the module cannot read in pairs is paired for none, so that
// it is stored once.
std::optional<ir::Graph> pack_reused_weights(const ir::Graph& graph, const PassContext& context);
// The same, but it leaves every Matmul whose right operand changes with each call.
std::optional<ir::Graph> pack_fixed_weights(const ir::Graph& graph, const PassContext& context);

// Must follow the last choice of layout. Of the matmuls that are not packed, dot products and those too small
// for a tile become reductions. One that is transposed is turned to read its matrix in order, and one of
// widened bytes reads the bytes.
std::optional<ir::Graph> specialize_matmuls(const ir::Graph& graph);

// Needs packed weights, and must follow the last choice of layout. Afterwards panels are dense in memory, a
// Conv reads dense pixels and, unless it is Winograd's or depthwise, has no padding, depthwise weights are
// channels-last, and an attention mask is dense along the queries. Sorts, cached attention and the operations
// on blocks read only dense operands. This takes ordinary copies, which fold away where the operand is
// constant.
std::optional<ir::Graph> arrange_operands(const ir::Graph& graph);
// The same for a GPU, where every Conv keeps its padding.
std::optional<ir::Graph> arrange_unpadded_operands(const ir::Graph& graph);

// Afterwards there is no Concat or Pad: each part is an Update of a new tensor, which its producer can fuse
// with.
std::optional<ir::Graph> lower_concat(const ir::Graph& graph);

// Cuts a reduction into chunks where it has too few rows for the threads, or where its rows are the columns
// of a large matrix.
std::optional<ir::Graph> split_reductions(const ir::Graph& graph);
// The same for the blocks of a GPU, which are many more than a CPU's threads.
std::optional<ir::Graph> split_reductions_among_blocks(const ir::Graph& graph);

// Must follow the last choice of layout, which would undo it. What only a reduction or a scan needs is
// computed in the order in which that reads it, so that the two fuse.
std::optional<ir::Graph> reorder_terms(const ir::Graph& graph);

// Must follow the last choice of layout and sharing of subexpressions, which would undo it. A cheap value
// that is only read through broadcasts is computed anew for each reader, in that reader's shape, to save a
// kernel.
std::optional<ir::Graph> recompute_broadcasts(const ir::Graph& graph);

// Adds the copies that memory needs. Afterwards each Update may overwrite its base, each written value is in
// its target's memory, each output has memory of its own, and what is not read elementwise is in memory.
std::optional<ir::Graph> place_in_memory(const ir::Graph& graph);

// Needs place_in_memory. Sets Node::kernel, so that running the kernels in the order of their last nodes is
// right.
std::optional<ir::Graph> fuse(const ir::Graph& graph);
// The same, but each node for which `ends_kernel` is set is the last of its kernel.
ir::Graph fuse_around(const ir::Graph& graph, const std::vector<bool>& ends_kernel);

}  // namespace wootz::passes
