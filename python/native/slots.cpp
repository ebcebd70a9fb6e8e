#include "slots.hpp"

#include "wootz/error.hpp"

namespace wootz::python {
namespace {

nb::handle error_class;

}  // namespace

void define_error(nb::module_& module) {
  error_class = nb::exception<Error>(module, "Error", PyExc_RuntimeError).release();
  error_class.attr("__module__") = "wootz";
  error_class.attr("__doc__") =
      "What Wootz raises. The message names the cause and, where there is one, the remedy.";
}

void raise_current_exception() noexcept {
  try {
    throw;
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const Error& error) {
    PyErr_SetString(error_class.ptr(), error.what());
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  } catch (...) {
    PyErr_SetString(PyExc_SystemError, "an unknown C++ exception");
  }
}

}  // namespace wootz::python
