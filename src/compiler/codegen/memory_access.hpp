#pragma once

#include "compiler/fusion/kernel_shape.hpp"

namespace wootz::codegen {

// One load or store of a kernel, and how it moves through its buffer as the loops advance.
struct MemoryAccess {
  enum class Kind : uint8_t {
    load,         // Of an operand that another kernel made.
    gather,       // Its indices add an offset of their own.
    reinterpret,  // A load of bytes as another type.
    store,        // Of a result. A scatter's indices add an offset of their own.
  };
  Kind kind;
  ir::NodeId node;    // The operand that is read, or the member that is stored.
  ir::NodeId buffer;  // Its source, which is never a view.
  DType dtype;
  ir::Shape shape;
  ir::Access access;       // In terms of `shape`.
  ir::Sizes loop_strides;  // The same strides along each axis of the loop nest.
};

// In the order of the kernel's members. A leader's reads of its own operands are not among them.
std::vector<MemoryAccess> memory_accesses(const ir::Graph& graph, const fusion::Kernel& kernel);

// How an operand that a member takes element by element moves along one axis of the loop nest.
ir::Size stride_along(const ir::Graph& graph, const fusion::Kernel& kernel, ir::NodeId operand, size_t axis);

// Whether a vector at this stride is loaded in whole pieces and shuffled, and not one lane at a time.
bool is_short_stride(const ir::Size& stride);

// Whether an access that is dense along one axis starts each line at a multiple of `lanes`.
bool is_aligned(const ir::Size& offset, const ir::Sizes& strides, size_t lane_axis, int64_t lanes);

}  // namespace wootz::codegen
