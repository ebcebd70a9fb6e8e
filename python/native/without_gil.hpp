#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

namespace wootz::python {

// Releases the GIL for a scope. Unlike nanobind's, it is safe in a daemon thread as Python exits.
class WithoutGil {
 public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  ~WithoutGil() {
    try {
      PyEval_RestoreThread(thread_);
    } catch (...) {
      // Python is ending this thread by unwinding it, which a destructor would turn into an abort. Since 3.14
      // it parks the thread itself.
      while (true) pause();
    }
  }

 private:
  PyThreadState* thread_ = PyEval_SaveThread();
};

}  // namespace wootz::python
