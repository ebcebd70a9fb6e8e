#include "traced_call.hpp"

#include <algorithm>

#include "fingerprints.hpp"
#include "frontends/trace/recorder.hpp"
#include "gpu.hpp"
#include "nesting.hpp"
#include "source_line.hpp"

namespace wootz::python {
namespace {

using trace::Body;
using trace::fail_at;

// A call with fewer elements keeps the GIL: to get it back from a busy thread takes milliseconds.
constexpr double tiny_elements = 16384;

constinit thread_local Call* current_call = nullptr;

nb::handle tensor_class() {
  static const nb::handle type = nb::type<Tensor>();
  return type;
}

Loan borrow_or_fail(nb::handle array, Library library) {
  Loan loan = borrow(array, library);
  if (!loan.tensor.defined()) {
    fail_at(current_line(),
            "{} cannot be used: an array must be dense or strided, on the CPU or a CUDA GPU, and of bool, "
            "uint8, a signed integer or a float of 16 to 64 bits",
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
  return loan;
}

void warn_of_fallback(const std::string& notice) {
  const nb::object category = nb::module_::import_("wootz").attr("FallbackWarning");
  if (PyErr_WarnFormat(category.ptr(), 1, "Wootz: %s", notice.c_str()) < 0) throw nb::python_error();
}

// A torch tensor can be given other memory, as by Module.to(). One detached from it keeps the old.
nb::object lasting_owner(const nb::object& owner) {
  nb::object detached =
      nb::steal(torch::is_tensor(owner) ? PyObject_CallMethod(owner.ptr(), "detach", nullptr) : nullptr);
  PyErr_Clear();
  return detached ? detached : owner;
}

bool has_same_layout(const Body& a, const Body& b) {
  return a.dtype == b.dtype && a.writable == b.writable && a.shape == b.shape && a.strides == b.strides;
}

bool is_number(nb::handle object) {
  return PyFloat_Check(object.ptr()) || PyLong_Check(object.ptr()) || numpy::is_number(object);
}

}  // namespace

const Tensor* unwrapped(nb::handle object) {
  return object.type().is(tensor_class()) && nb::inst_ready(object) ? nb::inst_ptr<Tensor>(object) : nullptr;
}

// Unlike nb::cast, this does not have to look for the class.
nb::object wrapped(Tensor tensor) {
  nb::object object = nb::inst_alloc(tensor_class());
  new (nb::inst_ptr<Tensor>(object)) Tensor(std::move(tensor));
  nb::inst_mark_ready(object);
  return object;
}

Call::Call() {
  if (current_call != nullptr) fail_at(current_line(), "this cannot be done inside a jitted function");
  loans_.reserve(8);
  scope_.emplace();
  current_call = this;
}

Call::~Call() { end(); }

// Only a tensor that outlives the call pays for a hold on its array.
void Call::end() noexcept {
  if (!scope_) return;
  scope_.reset();
  current_call = nullptr;
  captured_.clear();
  for (const Loan& loan : loans_) {
    Body& body = Body::of(loan.tensor);
    if (body.references > 1) body.owner = keep_alive(lasting_owner(loan.owner));
  }
}

Call* Call::current() { return current_call; }

Tensor Call::argument(nb::handle array, Library library) {
  has_arguments_ = true;
  prefer(library, array);
  return add(borrow_or_fail(array, library), library);
}

Tensor Call::captured(nb::handle array, Library library) {
  Loan loan = borrow_or_fail(array, library);
  Body& body = Body::of(loan.tensor);
  body.watched_bytes = trace::Watch::captured_bytes;
  for (auto [known, last] = captured_.equal_range(body.start); known != last; ++known) {
    if (has_same_layout(Body::of(known->second), body)) return known->second;
  }
  if (!has_arguments_) prefer(library, array);
  return captured_.emplace(body.start, add(std::move(loan), library))->second;
}

const Tensor& Call::add(Loan loan, Library library) {
  has_torch_loan_ |= library == Library::torch;
  // Even one that gives only its shape says where the results belong.
  if (Body::of(loan.tensor).gpu != trace::no_gpu) {
    trace::thread_recording().note_gpu(loan.tensor, current_line());
    if (library == Library::torch) gpu_versions_.emplace_back(loans_.size(), torch::version_of(loan.owner));
  }
  elements_ += static_cast<double>(loan.tensor.element_count());
  return loans_.emplace_back(std::move(loan)).tensor;
}

void Call::check_loans() const {
  const auto refuse = [](const Loan& loan) {
    fail(
        "{} was changed by PyTorch while a jitted function was using it, but operations run only when the "
        "function returns; use a clone that stays as it is, or make the change with Wootz's operations",
        loan.tensor);
  };
  for (const Loan& loan : loans_) {
    if (torch::is_tensor(loan.owner) && torch::has_moved(loan)) refuse(loan);
  }
  for (const auto& [position, version] : gpu_versions_) {
    if (torch::version_of(loans_[position].owner) != version) refuse(loans_[position]);
  }
}

void Call::report_writes() const {
  const trace::Recording& recording = trace::thread_recording();
  for (const trace::Recording::Input& input : recording.inputs()) {
    if (recording.signature().nodes[input.node].is_written)
      note_write_to_memory(Body::of(input.tensor).elements());
  }
  if (!has_torch_loan_) return;
  for (const Loan& loan : loans_) {
    if (recording.writes_to(Body::of(loan.tensor)) && torch::is_tensor(loan.owner))
      torch::note_write(loan.owner);
  }
}

void Call::prefer(Library library, nb::handle example) {
  if (library <= library_) return;
  library_ = library;
  example_ = nb::borrow(example);
}

nb::object Call::wrap(Tensor tensor) {
  elements_ += static_cast<double>(tensor.element_count());
  return wrapped(std::move(tensor));
}

nb::object Call::finish(trace::Function& function, nb::object results) {
  const Tensor* only = unwrapped(results);
  if (only != nullptr ? !can_give(*only, library_) : library_ > Library::numpy) {
    results = map_leaves(results, [&](nb::handle leaf) {
      const Tensor* tensor = unwrapped(leaf);
      return tensor == nullptr || can_give(*tensor, library_) ? nb::borrow(leaf)
                                                              : wrap(tensor->clone(current_line()));
    });
  }
  if (has_torch_loan_) check_loans();
  report_writes();
  run(function);
  end();
  if (!notice_.empty()) warn_of_fallback(notice_);
  return map_leaves(results, [&](nb::handle leaf) {
    const Tensor* tensor = unwrapped(leaf);
    if (tensor == nullptr) return nb::borrow(leaf);
    if (Body::of(*tensor).root().state != Body::State::ready) tensor->raw_data(current_line());  // It throws.
    return give(*tensor, library_, example_);
  });
}

void Call::run(trace::Function& function) {
  if (function.names_gpu() || trace::thread_recording().home() != trace::no_gpu) return run_on_gpu(function);
  std::optional<nb::gil_scoped_release> release;
  if (elements_ >= tiny_elements) release.emplace();
  launch_count_ = function.finish_call([&] {
    if (!release) release.emplace();
  });
}

void Call::run_on_gpu(trace::Function& function) {
  trace::Recording& recording = trace::thread_recording();
  std::optional<GpuWork> work;
  if (recording.home() != trace::no_gpu) {
    work.emplace(recording.home(), loans_, library_);
    // This call's own loans get their owners as it ends.
    const auto is_kept_loan = [](const trace::Recording::Input& input) {
      const Body& root = Body::of(input.tensor).root();
      return root.gpu != trace::no_gpu && root.owner;
    };
    if (std::ranges::any_of(recording.inputs(), is_kept_loan)) work->use_kept_loan();
    recording.choose_outputs();
    if (library_ == Library::torch) {  // The trace itself allocates for any other.
      for (const trace::Recording::Result& result : recording.results()) work->allocate(result.tensor);
    }
  }
  {
    const nb::gil_scoped_release release;
    launch_count_ = function.finish_call();
    if (work) work->finish();
  }
  notice_ = function.take_notice();
}

Operation::Operation()
    : line(current_line()), call_(current_call != nullptr ? *current_call : own_.emplace()) {
  if (own_) trace::thread_recording().watch().set_level(trace::Watch::Level::off);
}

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
  if (PyBool_Check(object.ptr())) return {object.ptr() == Py_True, line};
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
