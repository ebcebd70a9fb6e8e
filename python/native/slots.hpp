#pragma once

#include <nanobind/nanobind.h>

// A slot is a function that the interpreter calls directly, which saves the look-up of a method.

namespace wootz::python {

namespace nb = nanobind;

// Adds wootz.Error.
void define_error(nb::module_& module);
// Sets the Python exception for the C++ one that is being handled.
void raise_current_exception() noexcept;

template <class Action>
PyObject* in_slot(const Action& action) noexcept {
  try {
    return action().release().ptr();
  } catch (...) {
    raise_current_exception();
    return nullptr;
  }
}

template <class Function>
PyType_Slot slot(int number, Function* function) {
  return {number, reinterpret_cast<void*>(function)};
}

}  // namespace wootz::python
