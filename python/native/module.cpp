#include "arrays.hpp"
#include "bindings.hpp"
#include "slots.hpp"

NB_MODULE(_native, module) {
  using namespace wootz::python;

  nb::set_leak_warnings(false);  // Others, such as Dynamo's caches, hold our objects until the process ends.
  define_error(module);
  module.attr("version") = WOOTZ_VERSION;

  numpy::initialize();
  define_options(module);
  define_devices(module);
  define_temporary_folder(module);
  define_model(module);
  define_onnx_file(module);
  define_check(module);
  define_fingerprints(module);
  define_llm(module);
  define_embedder(module);
  define_tensor(module);
  define_jit(module);
}
