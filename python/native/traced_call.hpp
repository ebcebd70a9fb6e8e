#pragma once

#include <unordered_map>

#include "arrays.hpp"
#include "frontends/trace/function.hpp"

namespace wootz::python {

// The tensor in a wootz.Tensor, or null for any other object.
const Tensor* unwrapped(nb::handle object);
nb::object wrapped(Tensor tensor);

// The trace of one call from Python, with the arrays that it has borrowed. A thread has one at most.
class Call {
 public:
  Call();
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  // Null outside a call.
  static Call* current();

  // Arguments decide the library of the results.
  Tensor argument(nb::handle array, Library library);
  // An array that the function captured is one input, however often it is used.
  Tensor captured(nb::handle array, Library library);
  // Gives a wootz.Tensor for the result of an operation.
  nb::object wrap(Tensor tensor);

  // Throws Error if PyTorch has changed a borrowed tensor where the trace's own watch cannot see.
  void check_loans() const;
  // Runs the trace. Gives `results` with arrays in place of its wootz.Tensors.
  nb::object finish(trace::Function& function, nb::object results);
  int64_t launch_count() const { return launch_count_; }

 private:
  const Tensor& add(Loan loan, Library library);
  void report_writes() const;
  void prefer(Library library, nb::handle example);
  void run(trace::Function& function);
  void run_on_gpu(trace::Function& function);
  void end() noexcept;

  // These outlive the trace, since to let go of an array may run any code.
  std::vector<Loan> loans_;
  std::unordered_multimap<const void*, Tensor> captured_;  // By their first elements.
  std::vector<std::pair<size_t, int64_t>> gpu_versions_;   // Of PyTorch's loans on a GPU, by position.
  std::optional<TraceScope> scope_;

  Library library_ = Library::none;
  nb::object example_;  // An array of that library.
  bool has_arguments_ = false;
  bool has_torch_loan_ = false;
  double elements_ = 0;  // Of all its tensors: a measure of its work.
  int64_t launch_count_ = 0;
  std::string notice_;  // Of steps that a GPU left to the CPU, if it compiled.
};

// One operation. It joins the thread's call, and outside one it is a call of its own, which gives an array.
class Operation {
 public:
  Operation();

  // From a wootz.Tensor or an array.
  Tensor tensor(nb::handle object);
  // The same, and undefined for None.
  Tensor optional(nb::handle object) { return object.is_none() ? Tensor() : tensor(object); }
  // From a sequence of them.
  std::vector<Tensor> tensors(nb::handle sequence);
  // From a number too. It is valid as long as this object, which has room for two.
  Operand operand(nb::handle object);
  static bool is_operand(nb::handle object);

  int64_t integer(nb::handle object) const;
  // From one integer, or a sequence of them.
  std::vector<int64_t> integers(nb::handle object) const;
  DType dtype(nb::handle object) const;

  nb::object result(Tensor tensor);
  // In place of result(), for an update.
  void finish();

  const SourceLine line;

 private:
  nb::object finish_own(nb::object results);

  std::optional<Call> own_;
  Call& call_;
  std::array<Tensor, 2> operands_;
  size_t operand_count_ = 0;
};

}  // namespace wootz::python
