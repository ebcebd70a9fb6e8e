#include "operation_call.hpp"

#include "frontends/trace/recorder.hpp"
#include "source_line.hpp"

namespace wootz::python {
namespace {

using trace::fail_at;

bool is_number(nb::handle object) {
  return PyFloat_Check(object.ptr()) || PyLong_Check(object.ptr()) || numpy::is_number(object);
}

}  // namespace

OperationCall::OperationCall()
    : line(current_line()),
      call_(TracedCall::current() != nullptr ? *TracedCall::current() : own_.emplace()) {
  if (own_) trace::thread_recording().watch().set_level(trace::Watch::Level::off);
}

Tensor OperationCall::tensor(nb::handle object) {
  if (const Tensor* tensor = unwrapped(object)) return *tensor;
  const Library library = library_of(object);
  if (library == Library::none) fail_at(line, "a tensor or an array is needed, not {}", describe(object));
  return own_ ? call_.argument(object, library) : call_.captured(object, library);
}

std::vector<Tensor> OperationCall::tensors(nb::handle sequence) {
  if (!nb::isinstance<nb::tuple>(sequence) && !nb::isinstance<nb::list>(sequence))
    fail_at(line, "a list or tuple of tensors is needed, not {}", describe(sequence));
  std::vector<Tensor> all;
  for (const nb::handle item : sequence) all.push_back(tensor(item));
  return all;
}

std::vector<Tensor> OperationCall::indices(nb::handle object) {
  if (PyTuple_Check(object.ptr()) || PyList_Check(object.ptr())) return tensors(object);
  return {tensor(object)};
}

bool OperationCall::is_operand(nb::handle object) {
  return unwrapped(object) != nullptr || is_number(object) || library_of(object) != Library::none;
}

Operand OperationCall::operand(nb::handle object) {
  if (const Tensor* tensor = unwrapped(object)) return {*tensor, line};
  if (PyFloat_Check(object.ptr())) return {PyFloat_AS_DOUBLE(object.ptr()), line};
  if (PyBool_Check(object.ptr())) return {object.ptr() == Py_True, line};
  if (PyLong_Check(object.ptr())) return {integer(object), line};
  if (numpy::is_number(object)) {
    const nb::object plain = object.attr("item")();
    if (PyFloat_Check(plain.ptr()) || PyLong_Check(plain.ptr())) return operand(plain);
  }
  return {operands_.at(operand_count_++) = tensor(object), line};
}

int64_t OperationCall::integer(nb::handle object) const {
  if (unwrapped(object) != nullptr)
    fail_at(line, "an int is needed, not a tensor; pass it as a Python int, which stays one");
  const int64_t value = PyLong_AsLongLong(object.ptr());
  if (value == -1 && PyErr_Occurred() != nullptr) {
    PyErr_Clear();
    fail_at(line, "an int of 64 bits is needed, not {}", nb::repr(object).c_str());
  }
  return value;
}

std::vector<int64_t> OperationCall::integers(nb::handle object) const {
  if (!nb::isinstance<nb::tuple>(object) && !nb::isinstance<nb::list>(object)) return {integer(object)};
  std::vector<int64_t> values;
  for (const nb::handle item : object) values.push_back(integer(item));
  return values;
}

std::array<int64_t, 2> OperationCall::pair(nb::handle object) const {
  const std::vector<int64_t> values = integers(object);
  if (values.empty() || values.size() > 2)
    fail_at(line, "an int or a pair of them is needed, not {}", trace::dims_text(values));
  return {values.front(), values.back()};
}

DType OperationCall::dtype(nb::handle object) const {
  const std::optional<DType> dtype = dtype_from(object);
  if (!dtype) fail_at(line, "{} is not a dtype that Wootz has", nb::repr(object).c_str());
  return *dtype;
}

nb::object OperationCall::result(Tensor tensor) { return finish_own(call_.wrap(std::move(tensor))); }

void OperationCall::finish() { finish_own(nb::none()); }

nb::object OperationCall::finish_own(nb::object results) {
  if (!own_) return results;
  trace::Function function({});
  return call_.finish(function, std::move(results));
}

}  // namespace wootz::python
