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
const char* file_of(PyFrameObject* frame, const PyCodeObject* code) {
  static PyObject* const names = PyDict_New();  // To bytes, or to None.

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

int instruction_of(PyFrameObject* frame) {
#if PY_VERSION_HEX >= 0x030B0000
  return PyFrame_GetLasti(frame);
#else
  return frame->f_lasti;
#endif
}

// Python finds a line by reading a table from the start of the function, so recent answers are kept.
SourceLine line_of(PyFrameObject* frame) {
  struct Known {
    PyCodeObject* code;  // Owned, so that no other can take its address.
    int instruction;
    int line;
    const char* file;
  };
  static Known recent[1021];

  PyCodeObject* code = PyFrame_GetCode(frame);
  Py_DECREF(code);  // The frame has it.
  const int instruction = instruction_of(frame);
  Known& known = recent[(reinterpret_cast<uintptr_t>(code) + instruction) % std::size(recent)];
  if (known.code == code && known.instruction == instruction) return SourceLine(known.file, known.line);
  const Known found = {code, instruction, PyFrame_GetLineNumber(frame), file_of(frame, code)};
  Py_INCREF(code);
  const Known replaced = std::exchange(known, found);
  Py_XDECREF(replaced.code);
  return SourceLine(found.file, found.line);
}

}  // namespace

SourceLine current_line() {
  for (PyFrameObject* frame = PyEval_GetFrame(); frame != nullptr;) {
    if (const SourceLine line = line_of(frame); line.file != nullptr) return line;
    frame = PyFrame_GetBack(frame);
    Py_XDECREF(frame);  // It is running, so the interpreter has it.
  }
  return SourceLine("<unknown>", 0);
}

}  // namespace wootz::python
