#include "shared_generator.hpp"

#include <chrono>
#include <tuple>

#include "base/error.hpp"
#include "bindings.hpp"

namespace wootz::python {

SharedGenerator::~SharedGenerator() {
  if (is_torn()) std::ignore = generator_.release();
}

void SharedGenerator::enter() {
  require(!is_torn(),
          "the process forked while another thread was using the model, so the streams from before the fork "
          "are lost; start the text again");
  if (callers_++ == 0) process_ = getpid();
}

language::Poll signal_check() {
  if (gettid() != getpid()) return {};
  // The GIL can take milliseconds to get, so it is seldom asked for.
  using Clock = std::chrono::steady_clock;
  return [last = Clock::now()]() mutable {
    if (Clock::now() - last < std::chrono::milliseconds(50)) return;
    const WithGil acquire;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    last = Clock::now();
  };
}

}  // namespace wootz::python
