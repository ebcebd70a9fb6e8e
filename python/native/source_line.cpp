#include "source_line.hpp"

#include <nanobind/nanobind.h>
// After Python.h.
#include <frameobject.h>

namespace wootz::python {
namespace {

namespace nb = nanobind;

bool is_in_library(PyFrameObject* frame) {
  const nb::object globals = nb::handle(reinterpret_cast<PyObject*>(frame)).attr("f_globals");
  const nb::object module = globals.attr("get")("__name__");
  if (!nb::isinstance<nb::str>(module)) return false;
  const std::string_view name = nb::borrow<nb::str>(module).c_str();
  return name.starts_with("wootz.") || name.starts_with("torch.") || name.starts_with("numpy.");
}

// The name of the frame's file, which lasts as long as the process. Null if it is not the user's.
const char* file_of(PyFrameObject* frame) {
  static PyObject* const names = PyDict_New();  // To bytes, or to None.
  PyCodeObject* code = PyFrame_GetCode(frame);
  Py_DECREF(code);  // The frame has it.
  PyObject* name = PyDict_GetItem(names, code->co_filename);
  if (name == nullptr) {
    const nb::object encoded =
        is_in_library(frame) ? nb::none()
                             : nb::handle(code->co_filename).attr("encode")("utf-8", "backslashreplace");
    name = PyDict_SetDefault(names, code->co_filename, encoded.ptr());
    if (name == nullptr) throw nb::python_error();
  }
  return name == Py_None ? nullptr : PyBytes_AS_STRING(name);
}

}  // namespace

SourceLine current_line() {
  for (PyFrameObject* frame = PyEval_GetFrame(); frame != nullptr;) {
    if (const char* file = file_of(frame)) return SourceLine(file, PyFrame_GetLineNumber(frame));
    frame = PyFrame_GetBack(frame);
    Py_XDECREF(frame);  // It is running, so the interpreter has it.
  }
  return SourceLine("<unknown>", 0);
}

}  // namespace wootz::python
