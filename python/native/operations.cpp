#include "bindings.hpp"
#include "operation_call.hpp"

namespace wootz::python {

using namespace nb::literals;

void define_operations(nb::module_& module, nb::class_<Tensor>& tensor) {
// The build makes this from wootz/ops.hpp, with generate_operations.py.
#include "operations.inc"
}

}  // namespace wootz::python
