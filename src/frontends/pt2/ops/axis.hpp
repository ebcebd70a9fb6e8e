#pragma once

#include "frontends/pt2/call.hpp"

// Views that several families of operators share.

namespace wootz::pt2 {

// `count` positions, `step` apart from `start`. The caller answers for the bounds.
Tensor narrowed(const Tensor& x, int axis, const ir::Size& start, const ir::Size& count,
                const ir::Size& step = 1);
// With the arguments dim, start, end and step, as Python's x[start:end:step].
Tensor sliced(AtenCall& call, const Tensor& x);
// With the arguments dim and index.
Tensor selected(AtenCall& call, const Tensor& x);
// With the arguments offset, dim1 and dim2.
Tensor diagonal(AtenCall& call, const Tensor& x);
Tensor diagonal_of(const Tensor& x, const ir::Size& offset, int rows, int columns);
// With the arguments size, stride and storage_offset, over the storage of `x`, which is laid out as `self`.
Tensor strided(AtenCall& call, const Tensor& x);
// As x.expand(shape).
Tensor expanded(const Tensor& x, const ir::Shape& shape);
// As torch.cat, to which a vector without elements has any rank.
ops::Value concatenated(std::vector<ops::Value> parts, int axis, DType dtype);
// Tells the export's symbol for the storage offset of a result, if data decides it, that the result starts at
// `start` along an axis of `self`.
void learn_offset(AtenCall& call, size_t result, int axis, const ir::Size& start);

}  // namespace wootz::pt2
