#include "traced_call.hpp"

#include <algorithm>

#include "fingerprints.hpp"
#include "frontends/trace/recorder.hpp"
#include "gil.hpp"
#include "gpu.hpp"
#include "nesting.hpp"
#include "source_line.hpp"

namespace wootz::python {
namespace {

using trace::Body;
using trace::fail_at;

// A call with fewer elements keeps the GIL: to get it back from a busy thread takes milliseconds.
constexpr double tiny_elements = 16384;

nb::handle tensor_class() {
  static const nb::handle type = nb::type<Tensor>();
  return type;
}

BorrowedArray borrow_or_fail(nb::handle array, Library library) {
  BorrowedArray borrowed = borrow(array, library);
  if (!borrowed.tensor.defined()) {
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
  return borrowed;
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

TracedCall::TracedCall() {
  if (current_call != nullptr) fail_at(current_line(), "this cannot be done inside a jitted function");
  borrowed_.reserve(8);
  scope_.emplace();
  current_call = this;
}

TracedCall::~TracedCall() { end(); }

// Only a tensor that outlives the call pays for a hold on its array.
void TracedCall::end() noexcept {
  if (!scope_) return;
  scope_.reset();
  current_call = nullptr;
  captured_.clear();
  for (const BorrowedArray& borrowed : borrowed_) {
    Body& body = Body::of(borrowed.tensor);
    if (body.references > 1) body.owner = keep_alive(lasting_owner(borrowed.owner));
  }
}

Tensor TracedCall::argument(nb::handle array, Library library) {
  has_arguments_ = true;
  prefer(library, array);
  return add(borrow_or_fail(array, library), library);
}

Tensor TracedCall::captured(nb::handle array, Library library) {
  BorrowedArray borrowed = borrow_or_fail(array, library);
  Body& body = Body::of(borrowed.tensor);
  body.watched_bytes = trace::Watch::captured_bytes;
  for (auto [known, last] = captured_.equal_range(body.start); known != last; ++known) {
    if (has_same_layout(Body::of(known->second), body)) return known->second;
  }
  if (!has_arguments_) prefer(library, array);
  return captured_.emplace(body.start, add(std::move(borrowed), library))->second;
}

const Tensor& TracedCall::add(BorrowedArray borrowed, Library library) {
  has_torch_array_ |= library == Library::torch;
  // Even one that gives only its shape says where the results belong.
  if (Body::of(borrowed.tensor).gpu != trace::no_gpu) {
    trace::thread_recording().note_gpu(borrowed.tensor, current_line());
    if (library == Library::torch)
      gpu_versions_.emplace_back(borrowed_.size(), torch::version_of(borrowed.owner));
  }
  elements_ += static_cast<double>(borrowed.tensor.element_count());
  return borrowed_.emplace_back(std::move(borrowed)).tensor;
}

void TracedCall::check_borrowed() const {
  const auto refuse = [](const BorrowedArray& borrowed) {
    fail(
        "{} was changed by PyTorch while a jitted function was using it, but operations run only when the "
        "function returns; use a clone that stays as it is, or make the change with Wootz's operations",
        borrowed.tensor);
  };
  for (const BorrowedArray& borrowed : borrowed_) {
    if (torch::is_tensor(borrowed.owner) && torch::has_moved(borrowed)) refuse(borrowed);
  }
  for (const auto& [position, version] : gpu_versions_) {
    if (torch::version_of(borrowed_[position].owner) != version) refuse(borrowed_[position]);
  }
}

void TracedCall::report_writes() const {
  const trace::Recording& recording = trace::thread_recording();
  for (const trace::Recording::Input& input : recording.inputs()) {
    if (recording.signature().nodes[input.node].is_written)
      note_write_to_memory(Body::of(input.tensor).elements());
  }
  if (!has_torch_array_) return;
  for (const BorrowedArray& borrowed : borrowed_) {
    if (recording.writes_to(Body::of(borrowed.tensor)) && torch::is_tensor(borrowed.owner))
      torch::note_write(borrowed.owner);
  }
}

void TracedCall::prefer(Library library, nb::handle example) {
  if (library <= library_) return;
  library_ = library;
  example_ = nb::borrow(example);
}

nb::object TracedCall::wrap(Tensor tensor) {
  elements_ += static_cast<double>(tensor.element_count());
  return wrapped(std::move(tensor));
}

nb::object TracedCall::finish(trace::Function& function, nb::object results) {
  const Tensor* only = unwrapped(results);
  if (only != nullptr ? !can_give(*only, library_) : library_ > Library::numpy) {
    results = map_leaves(results, [&](nb::handle leaf) {
      const Tensor* tensor = unwrapped(leaf);
      return tensor == nullptr || can_give(*tensor, library_) ? nb::borrow(leaf)
                                                              : wrap(tensor->clone(current_line()));
    });
  }
  if (has_torch_array_) check_borrowed();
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

void TracedCall::run(trace::Function& function) {
  if (function.names_gpu() || trace::thread_recording().tensors_gpu() != trace::no_gpu)
    return run_on_gpu(function);
  std::optional<WithoutGil> release;
  if (elements_ >= tiny_elements) release.emplace();
  launch_count_ = function.finish_call([&] {
    if (!release) release.emplace();
  });
}

void TracedCall::run_on_gpu(trace::Function& function) {
  trace::Recording& recording = trace::thread_recording();
  std::optional<GpuWork> work;
  if (recording.tensors_gpu() != trace::no_gpu) {
    work.emplace(recording.tensors_gpu(), borrowed_, library_);
    // This call's own arrays get their owners as it ends.
    const auto is_kept_array = [](const trace::Recording::Input& input) {
      const Body& root = Body::of(input.tensor).root();
      return root.gpu != trace::no_gpu && root.owner;
    };
    if (std::ranges::any_of(recording.inputs(), is_kept_array)) work->use_kept_array();
    recording.choose_outputs();
    if (library_ == Library::torch) {  // The trace itself allocates for any other.
      for (const trace::Recording::Result& result : recording.results()) work->allocate(result.tensor);
    }
  }
  {
    const WithoutGil release;
    launch_count_ = function.finish_call();
    if (work) work->finish();
  }
  notice_ = function.take_notice();
}

}  // namespace wootz::python
