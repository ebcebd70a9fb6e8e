// Calling and saving a jitted function, and the trace cache.

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "arguments.hpp"
#include "bindings.hpp"
#include "compiler/compile.hpp"
#include "gil.hpp"
#include "nesting.hpp"
#include "operation_call.hpp"
#include "slots.hpp"

namespace wootz::python {
namespace {

// Whether a function sees a wootz.Tensor in place of this argument. NumPy's float64 is a Python float.
Library library_of_argument(nb::handle object) {
  return PyFloat_Check(object.ptr()) || unwrapped(object) != nullptr ? Library::none : library_of(object);
}

// Calls a function with wootz.Tensors in place of arrays. `kwargs` may be null.
nb::object invoke(TracedCall& call, Tensor (TracedCall::*borrow)(nb::handle, Library), nb::handle function,
                  nb::handle args, nb::handle kwargs) {
  const auto stand_in = [&call, &borrow](nb::handle leaf) {
    const Library library = library_of_argument(leaf);
    return library == Library::none ? nb::borrow(leaf) : wrapped((call.*borrow)(leaf, library));
  };
  const nb::object positional = map_leaves(args, stand_in);
  const nb::object named = kwargs ? map_leaves(kwargs, stand_in) : nb::object();
  nb::object results = nb::steal(PyObject_Call(function.ptr(), positional.ptr(), named.ptr()));
  if (!results) throw nb::python_error();
  return results;
}

// What a jitted function keeps between calls.
struct JittedState {
  JittedState(const compiler::Options& options, const std::string& device)
      : state({options.keep_intermediate, options.dump_dir, device, options.precision}) {}

  nb::object call(nb::handle function, nb::handle args, nb::handle kwargs) {
    if (TracedCall* outer = TracedCall::current())
      return invoke(*outer, &TracedCall::captured, function, args, kwargs);
    TracedCall call;
    state.begin_call();
    nb::object results = call.finish(state, invoke(call, &TracedCall::argument, function, args, kwargs));
    launch_count = call.launch_count();
    return results;
  }

  void save(const nb::bytes& encoded_path, nb::handle record) const {
    using Names = std::vector<std::string>;
    const std::string path = path_of(encoded_path);
    const TracedCall call;
    const nb::object recorded = record();
    call.check_borrowed();
    const std::vector<Tensor> outputs = OperationCall().tensors(recorded[0]);
    const trace::Interface interface = {nb::cast<Names>(recorded[1]), nb::cast<Names>(recorded[2]),
                                        nb::cast<std::string>(recorded[3])};
    const WithoutGil release;
    state.save(outputs, interface, path);
  }

  trace::Function state;
  int64_t launch_count = 0;
};

PyObject* call_jitted(PyObject* self, PyObject* args, PyObject* kwargs) {
  return in_slot([&] {
    static const nb::handle state = PyUnicode_InternFromString("_state");
    static const nb::handle function = PyUnicode_InternFromString("_function");
    return nb::cast<JittedState&>(nb::getattr(self, state)).call(nb::getattr(self, function), args, kwargs);
  });
}

// The base of wootz.Jitted, so that a call runs no Python but the user's.
nb::object jitted_base() {
  PyType_Slot slots[] = {slot(Py_tp_call, call_jitted), {}};
  PyType_Spec spec = {"wootz._native.JittedBase", 0, 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
  return nb::steal(PyType_FromSpec(&spec));
}

void define_cache(nb::module_& module) {
  module.def("cache_stats", [] {
    const trace_cache::Stats stats = trace_cache::stats();
    return nb::make_tuple(stats.hits, stats.misses, stats.evictions, stats.entries, stats.capacity);
  });
  module.def("recent_misses", [] {
    nb::list misses;
    for (const trace_cache::Miss& miss : trace_cache::recent_misses())
      misses.append(nb::make_tuple(miss.place, miss.reason, miss.compile_us));
    return misses;
  });
  module.def("set_cache_capacity", trace_cache::set_capacity);
  module.def("clear_cache", trace_cache::clear);
}

}  // namespace

void define_jit(nb::module_& module) {
  nb::class_<JittedState>(module, "Function")
      .def(nb::init<const compiler::Options&, const std::string&>())
      .def("save", &JittedState::save)
      .def_ro("launch_count", &JittedState::launch_count)
      .def_prop_ro("dump_folder",
                   [](const JittedState& self) { return nb::bytes(self.state.dump_folder().c_str()); });
  module.def(
      "is_array",
      [](nb::handle object) {
        return unwrapped(object) != nullptr || library_of_argument(object) != Library::none;
      },
      nb::arg("object").none());
  module.def("package_input",
             [](nb::handle example) { return detail::package_input(OperationCall().tensor(example)); });
  module.attr("JittedBase") = jitted_base();
  define_cache(module);
}

}  // namespace wootz::python
