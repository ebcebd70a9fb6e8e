#pragma once

#include "compiler/ir/access.hpp"

namespace wootz::fusion {

// The loops of one kernel. Its tensors may have different shapes, but agree element by element in row-major
// order. The nest is cut into the fewest axes along which each of its accesses moves by a constant stride.
// A cut is known by the number of iterations outside it, so a tensor with one element for each row of a
// reduction simply ends at an earlier cut.
class LoopNest {
 public:
  // These return false, and leave the nest unusable, if a cut does not line up with those already made.
  [[nodiscard]] bool cut(const ir::Size& outside);
  [[nodiscard]] bool admit(const ir::Shape& shape, const ir::Sizes& strides);

  ir::Shape extents() const;
  // The number of axes outside a cut that has been made.
  size_t axes_outside(const ir::Size& cut) const;
  // How an admitted access moves along each axis.
  ir::Sizes strides_of(const ir::Shape& shape, const ir::Sizes& strides) const;

 private:
  ir::Sizes cuts_{1};  // Each divides the next.
};

}  // namespace wootz::fusion
