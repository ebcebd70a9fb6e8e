#pragma once

#include <array>

#include "traced_call.hpp"

namespace wootz::python {

// Converts the arguments and the result of one operation. It joins the thread's traced call. Outside one it
// is a call of its own, and gives an array.
class OperationCall {
 public:
  OperationCall();

  // From a wootz.Tensor or an array.
  Tensor tensor(nb::handle object);
  // The same, and undefined for None.
  Tensor optional(nb::handle object) { return object.is_none() ? Tensor() : tensor(object); }
  // From a sequence of them.
  std::vector<Tensor> tensors(nb::handle sequence);
  // From one of them, or a sequence.
  std::vector<Tensor> indices(nb::handle object);
  // From a number too. It is valid as long as this object, which has room for two.
  Operand operand(nb::handle object);
  static bool is_operand(nb::handle object);

  int64_t integer(nb::handle object) const;
  // From one integer, or a sequence of them.
  std::vector<int64_t> integers(nb::handle object) const;
  // The same, and empty for None.
  std::vector<int64_t> axes(nb::handle object) const {
    return object.is_none() ? std::vector<int64_t>() : integers(object);
  }
  // From two integers, or one that stands for both.
  std::array<int64_t, 2> pair(nb::handle object) const;
  static double real(nb::handle object) { return static_cast<double>(nb::float_(object)); }
  DType dtype(nb::handle object) const;

  nb::object result(Tensor tensor);
  // In place of result(), for an update.
  void finish();

  const SourceLine line;

 private:
  nb::object finish_own(nb::object results);

  std::optional<TracedCall> own_;
  TracedCall& call_;
  std::array<Tensor, 2> operands_;
  size_t operand_count_ = 0;
};

}  // namespace wootz::python
