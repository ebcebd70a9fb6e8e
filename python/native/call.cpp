#include "call.hpp"

#include <algorithm>

#include "nesting.hpp"
#include "source_line.hpp"

namespace wootz::python {
namespace {

using trace::Body;
using trace::fail_at;

// A call with fewer elements keeps the GIL: to get it back from a busy thread takes milliseconds.
constexpr double tiny_elements = 16384;

constinit thread_local Call* current_call = nullptr;

Tensor borrow_or_fail(nb::handle array, Library library) {
  Tensor tensor = borrow(array, library);
  if (!tensor.defined()) {
    fail_at(current_line(),
            "{} cannot be used: an array must be dense or strided, in CPU memory, and of bool, uint8, a signed "
            "integer or a float of 16 to 64 bits",
            describe(array));
  }
  if (library == Library::torch && torch::tracks_gradient(array)) {
    const SourceLine line = current_line();
    constexpr const char* text =
        "a tensor requires gradients, but Wootz computes none, so the results are cut off from autograd; for "
        "inference, use torch.no_grad() or detach()";
    static PyObject* const already_shown = PyDict_New();
    if (PyErr_WarnExplicit(PyExc_UserWarning, text, line.file, line.line, nullptr, already_shown) < 0)
      throw nb::python_error();
  }
  return tensor;
}

bool is_same_view(const Body& a, const Body& b) {
  return a.dtype == b.dtype && a.writable == b.writable && a.shape == b.shape && a.strides == b.strides;
}

bool is_number(nb::handle object) {
  return PyFloat_Check(object.ptr()) || PyLong_Check(object.ptr()) || numpy::is_number(object);
}

}  // namespace

const Tensor* unwrapped(nb::handle object) {
  static const nb::handle type = nb::type<Tensor>();
  return object.type().is(type) && nb::inst_ready(object) ? nb::inst_ptr<Tensor>(object) : nullptr;
}

Call::Call() {
  if (current_call != nullptr) fail_at(current_line(), "this cannot be done inside a jitted function");
  borrowed_.reserve(8);
  scope_.emplace();
  current_call = this;
}

Call::~Call() {
  if (current_call == this) current_call = nullptr;
}

Call* Call::current() { return current_call; }

Tensor Call::argument(nb::handle array, Library library) {
  has_arguments_ = true;
  if (library > library_) library_ = library, example_ = array;
  return add(borrow_or_fail(array, library), array, library);
}

Tensor Call::captured(nb::handle array, Library library) {
  Tensor tensor = borrow_or_fail(array, library);
  const Body& body = Body::of(tensor);
  for (auto [known, end] = captured_.equal_range(body.start); known != end; ++known) {
    if (is_same_view(Body::of(known->second), body)) return known->second;
  }
  captured_.emplace(body.start, tensor);
  if (!has_arguments_ && library > library_) library_ = library, example_ = array;
  return add(std::move(tensor), array, library);
}

Tensor Call::add(Tensor tensor, nb::handle array, Library library) {
  elements_ += static_cast<double>(tensor.element_count());
  borrowed_.push_back({tensor, nb::borrow(array), library});
  return tensor;
}

nb::object Call::wrap(Tensor tensor) {
  elements_ += static_cast<double>(tensor.element_count());
  return nb::cast(std::move(tensor));
}

nb::object Call::finish(trace::Function& function, nb::object results) {
  if (library_ > Library::numpy) {
    results = map_leaves(results, [&](nb::handle leaf) {
      const Tensor* tensor = unwrapped(leaf);
      return tensor == nullptr || can_give(*tensor, library_) ? nb::borrow(leaf) : wrap(tensor->clone(current_line()));
    });
  }
  run(function);
  scope_.reset();
  current_call = nullptr;
  pin_escaped_memory();
  return map_leaves(results, [&](nb::handle leaf) {
    const Tensor* tensor = unwrapped(leaf);
    if (tensor == nullptr) return nb::borrow(leaf);
    if (Body::of(*tensor).root().state != Body::State::ready) tensor->raw_data(current_line());  // It throws.
    return give(*tensor, library_, example_);
  });
}

void Call::run(trace::Function& function) {
  std::optional<nb::gil_scoped_release> release;
  if (elements_ >= tiny_elements) release.emplace();
  launch_count_ = function.finish_call([&] {
    if (!release) release.emplace();
  });
}

// A torch tensor can be given other memory, as Module.to() does. What still looks at the old must own it.
void Call::pin_escaped_memory() {
  captured_.clear();
  for (const Borrowed& borrowed : borrowed_) {
    Body& body = Body::of(borrowed.tensor);
    if (body.references > 1 && borrowed.library == Library::torch && body.owner.get() == borrowed.array.ptr())
      body.owner = keep_alive(borrowed.array.attr("detach")());
  }
}

Operation::Operation() : line(current_line()), call_(current_call != nullptr ? *current_call : own_.emplace()) {}

Tensor Operation::tensor(nb::handle object) {
  if (const Tensor* tensor = unwrapped(object)) return *tensor;
  const Library library = library_of(object);
  if (library == Library::none) fail_at(line, "a tensor or an array is needed, not {}", describe(object));
  return own_ ? call_.argument(object, library) : call_.captured(object, library);
}

std::vector<Tensor> Operation::tensors(nb::handle sequence) {
  if (!nb::isinstance<nb::tuple>(sequence) && !nb::isinstance<nb::list>(sequence))
    fail_at(line, "a list or tuple of tensors is needed, not {}", describe(sequence));
  std::vector<Tensor> all;
  for (const nb::handle item : sequence) all.push_back(tensor(item));
  return all;
}

bool Operation::is_operand(nb::handle object) {
  return unwrapped(object) != nullptr || is_number(object) || library_of(object) != Library::none;
}

Operand Operation::operand(nb::handle object) {
  if (const Tensor* tensor = unwrapped(object)) return {*tensor, line};
  if (PyFloat_Check(object.ptr())) return {PyFloat_AS_DOUBLE(object.ptr()), line};
  if (PyLong_Check(object.ptr())) return {integer(object), line};
  if (numpy::is_number(object)) {
    const nb::object plain = object.attr("item")();
    if (PyFloat_Check(plain.ptr()) || PyLong_Check(plain.ptr())) return operand(plain);
  }
  return {operands_.at(operand_count_++) = tensor(object), line};
}

int64_t Operation::integer(nb::handle object) const {
  if (unwrapped(object) != nullptr)
    fail_at(line, "an int is needed, not a tensor; pass it as a Python int, which stays one");
  const int64_t value = PyLong_AsLongLong(object.ptr());
  if (value == -1 && PyErr_Occurred() != nullptr) {
    PyErr_Clear();
    fail_at(line, "an int of 64 bits is needed, not {}", nb::repr(object).c_str());
  }
  return value;
}

std::vector<int64_t> Operation::integers(nb::handle object) const {
  if (!nb::isinstance<nb::tuple>(object) && !nb::isinstance<nb::list>(object)) return {integer(object)};
  std::vector<int64_t> values;
  for (const nb::handle item : object) values.push_back(integer(item));
  return values;
}

DType Operation::dtype(nb::handle object) const {
  const std::optional<DType> dtype = dtype_from(object);
  if (!dtype) fail_at(line, "{} is not a dtype that Wootz has", nb::repr(object).c_str());
  return *dtype;
}

nb::object Operation::result(Tensor tensor) { return finish_own(call_.wrap(std::move(tensor))); }

void Operation::finish() { finish_own(nb::none()); }

nb::object Operation::finish_own(nb::object results) {
  if (!own_) return results;
  trace::Function function({});
  return call_.finish(function, std::move(results));
}

}  // namespace wootz::python
