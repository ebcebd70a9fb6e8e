#pragma once

#include <unistd.h>

#include "gil.hpp"
#include "language/engine/generator.hpp"

namespace wootz::python {

// A generator that Python's threads share, though the process may fork while they are in it. Its
// methods are called with the GIL.
class SharedGenerator {
 public:
  explicit SharedGenerator(std::unique_ptr<language::Generator> generator)
      : generator_(std::move(generator)) {}
  SharedGenerator(const SharedGenerator&) = delete;
  ~SharedGenerator();

  // Whether this is the child of a fork that came during a call. The call's thread is gone, and may have held
  // a lock or been within a step, so neither the generator nor its generations may be used or destroyed.
  bool is_torn() const { return callers_ > 0 && process_ != getpid(); }

  // Gives work(generator), which runs without the GIL.
  template <class Work>
  auto call(const Work& work) {
    enter();
    const auto leave = [](size_t* callers) { --*callers; };
    const std::unique_ptr<size_t, decltype(leave)> at_exit(&callers_, leave);
    const WithoutGil release;
    return work(*generator_);
  }

 private:
  void enter();

  std::unique_ptr<language::Generator> generator_;
  size_t callers_ = 0;
  pid_t process_ = 0;  // The callers'.
};

// Runs Python's signal handlers, which may throw. Only the main thread has any to run, so for the others it
// is empty. It is called without the GIL.
language::Poll signal_check();

}  // namespace wootz::python
