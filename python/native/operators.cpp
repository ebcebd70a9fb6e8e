// The binary operators of wootz.Tensor. As slots of its type they cost no lookup of a method.

#include "bindings.hpp"
#include "operation_call.hpp"
#include "slots.hpp"

namespace wootz::python {
namespace {

using Binary = Tensor (*)(const Operand&, const Operand&);

Tensor product(const Operand& a, const Operand& b) {
  if (a.tensor == nullptr || b.tensor == nullptr) trace::fail_at(a.line, "@ needs two tensors, not a number");
  return matmul(*a.tensor, *b.tensor, a.line);
}

PyObject* apply(Binary function, nb::handle a, nb::handle b, bool in_place) {
  return in_slot([&] {
    if (!OperationCall::is_operand(a) || !OperationCall::is_operand(b)) return nb::borrow(Py_NotImplemented);
    OperationCall op;
    Tensor result = function(op.operand(a), op.operand(b));
    if (!in_place) return op.result(std::move(result));
    op.tensor(a).copy_from({result, op.line});
    op.finish();
    return nb::borrow(a);
  });
}

template <Binary function, bool in_place = false>
PyObject* binary(PyObject* a, PyObject* b) {
  return apply(function, a, b, in_place);
}

template <bool in_place>
PyObject* power(PyObject* a, PyObject* b, PyObject* modulus) {
  return modulus == Py_None ? apply(pow, a, b, in_place) : Py_NewRef(Py_NotImplemented);
}

PyObject* compare(PyObject* a, PyObject* b, int relation) {
  // In the order of Py_LT to Py_GE.
  constexpr Binary relations[] = {operator<, operator<=, operator==, operator!=, operator>, operator>= };
  return apply(relations[relation], a, b, false);
}

}  // namespace

std::vector<PyType_Slot> operator_slots() {
  return {slot(Py_nb_add, binary<&operator+ >),
          slot(Py_nb_inplace_add, binary<&operator+, true>),
          slot(Py_nb_subtract, binary<&operator- >),
          slot(Py_nb_inplace_subtract, binary<&operator-, true>),
          slot(Py_nb_multiply, binary<&operator*>),
          slot(Py_nb_inplace_multiply, binary<&operator*, true>),
          slot(Py_nb_true_divide, binary<&operator/ >),
          slot(Py_nb_inplace_true_divide, binary<&operator/, true>),
          slot(Py_nb_floor_divide, binary<floor_divide>),
          slot(Py_nb_inplace_floor_divide, binary<floor_divide, true>),
          slot(Py_nb_remainder, binary<&operator% >),
          slot(Py_nb_inplace_remainder, binary<&operator%, true>),
          slot(Py_nb_matrix_multiply, binary<product>),
          slot(Py_nb_inplace_matrix_multiply, binary<product, true>),
          slot(Py_nb_and, binary<&operator&>),
          slot(Py_nb_inplace_and, binary<&operator&, true>),
          slot(Py_nb_or, binary<&operator| >),
          slot(Py_nb_inplace_or, binary<&operator|, true>),
          slot(Py_nb_xor, binary<&operator^ >),
          slot(Py_nb_inplace_xor, binary<&operator^, true>),
          slot(Py_nb_power, power<false>),
          slot(Py_nb_inplace_power, power<true>),
          slot(Py_tp_richcompare, compare),
          {}};
}

}  // namespace wootz::python
