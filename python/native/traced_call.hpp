#pragma once

#include <unordered_map>

#include "arrays.hpp"
#include "frontends/trace/function.hpp"

namespace wootz::python {

// The tensor in a wootz.Tensor, or null for any other object.
const Tensor* unwrapped(nb::handle object);
nb::object wrapped(Tensor tensor);

// The trace of one call from Python, with the arrays that it has borrowed. A thread has one at most.
class TracedCall {
 public:
  TracedCall();
  TracedCall(const TracedCall&) = delete;
  TracedCall& operator=(const TracedCall&) = delete;
  ~TracedCall();

  // Null outside a call.
  static TracedCall* current() { return current_call; }

  // Arguments decide the library of the results.
  Tensor argument(nb::handle array, Library library);
  // An array that the function captured is one input, however often it is used.
  Tensor captured(nb::handle array, Library library);
  // Gives a wootz.Tensor for the result of an operation.
  nb::object wrap(Tensor tensor);

  // Throws Error if PyTorch has changed a borrowed tensor where the trace's own watch cannot see.
  void check_borrowed() const;
  // Runs the trace. Gives `results` with arrays in place of its wootz.Tensors.
  nb::object finish(trace::Function& function, nb::object results);
  int64_t launch_count() const { return launch_count_; }

 private:
  const Tensor& add(BorrowedArray borrowed, Library library);
  void report_writes() const;
  void prefer(Library library, nb::handle example);
  void run(trace::Function& function);
  void run_on_gpu(trace::Function& function);
  void end() noexcept;

  static constinit inline thread_local TracedCall* current_call = nullptr;

  // These outlive the trace, since to let go of an array may run any code.
  std::vector<BorrowedArray> borrowed_;
  std::unordered_multimap<const void*, Tensor> captured_;  // By their first elements.
  std::vector<std::pair<size_t, int64_t>> gpu_versions_;   // Of PyTorch's borrowed on a GPU, by position.
  std::optional<TraceScope> scope_;

  Library library_ = Library::none;
  nb::object example_;  // An array of that library.
  bool has_arguments_ = false;
  bool has_torch_array_ = false;
  double elements_ = 0;  // Of all its tensors: a measure of its work.
  int64_t launch_count_ = 0;
  std::string notice_;  // Of steps that a GPU left to the CPU, if it compiled.
};

}  // namespace wootz::python
