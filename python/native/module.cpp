#include "arrays.hpp"
#include "bindings.hpp"

NB_MODULE(_native, module) {
  using namespace wootz::python;

  nb::set_leak_warnings(false);  // Others, such as Dynamo's caches, hold our objects until the process ends.
  const nb::exception<wootz::Error> error(module, "Error", PyExc_RuntimeError);
  error.attr("__module__") = "wootz";
  error.attr("__doc__") =
      "What Wootz raises. The message names the cause and, where there is one, the remedy.";
  module.attr("version") = WOOTZ_VERSION;

  numpy::initialize();
  define_model(module);
  define_check(module);
  define_tensor(module);
  define_jit(module);
}
