#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

// Unlike nanobind's, these guards are safe in a daemon thread as Python exits.
namespace wootz::python {

// Python then ends a thread that asks for the GIL by unwinding it, which a destructor or a handler would turn
// into an abort. Since 3.14 it parks the thread itself.
template <class Take>
auto take_gil_or_park(const Take& take) {
  try {
    return take();
  } catch (...) {
    while (true) pause();
  }
}

// Releases the GIL for a scope.
class WithoutGil {
 public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  ~WithoutGil() {
    take_gil_or_park([this] { PyEval_RestoreThread(thread_); });
  }

 private:
  PyThreadState* thread_ = PyEval_SaveThread();
};

// Holds it for a scope.
class WithGil {
 public:
  WithGil() = default;
  WithGil(const WithGil&) = delete;
  ~WithGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_ = take_gil_or_park(PyGILState_Ensure);
};

}  // namespace wootz::python
