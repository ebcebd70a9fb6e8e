// Reading and writing a model's state.

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "api/session.hpp"
#include "arrays.hpp"
#include "base/error.hpp"
#include "bindings.hpp"
#include "trace/body.hpp"

namespace wootz::python {
namespace {

// Each of these may have to wait for a call to end, and so lets go of the GIL.
std::vector<Array> copy_of_state(api::Session& session) {
  const nb::gil_scoped_release release;
  return session.read_state();
}

void replace_state(api::Session& session, const std::map<std::string, runtime::TensorView>& views) {
  const nb::gil_scoped_release release;
  session.write_state(views);
}

nb::dict read_state(api::Session& session) {
  const std::vector<Array> arrays = copy_of_state(session);
  nb::dict state;
  for (size_t i = 0; i < arrays.size(); ++i) {
    state[nb::cast(session.program().states[i].name)] = give(tensor_of(arrays[i]), Library::numpy);
  }
  return state;
}

void write_state(api::Session& session, const std::map<std::string, nb::object>& arrays) {
  std::vector<Loan> loans;
  std::map<std::string, runtime::TensorView> views;
  for (const auto& [name, array] : arrays) {
    Tensor& tensor = loans.emplace_back(borrow(array, library_of(array))).tensor;
    require(tensor.defined(), "state '{}' must be a tensor or array on the CPU or a CUDA GPU, but is {}",
            escaped(name), describe(array));
    tensor = tensor.to(Device::cpu);
    views[name] = trace::Body::of(tensor).elements();
  }
  replace_state(session, views);
}

std::vector<nb::bytes> changed_state_bytes(api::Session& session) {
  std::vector<nb::bytes> pieces;
  if (session.has_initial_state()) return pieces;
  for (const Array& array : copy_of_state(session))
    pieces.emplace_back(array.bytes.data(), array.bytes.size());
  return pieces;
}

void write_state_bytes(api::Session& session, const std::vector<nb::bytes>& pieces) {
  const std::vector<runtime::State>& states = session.program().states;
  std::map<std::string, runtime::TensorView> views;
  for (size_t i = 0; i < states.size(); ++i) {
    runtime::TensorView& view = views[states[i].name] = {.dtype = states[i].dtype, .shape = states[i].shape};
    require(i < pieces.size() && pieces[i].size() == dense_bytes(view), "the pickle's state '{}' is damaged",
            escaped(states[i].name));
    view.data = const_cast<void*>(pieces[i].data());
  }
  replace_state(session, views);
}

}  // namespace

void define_state(nb::class_<api::Session>& session) {
  session.def("read_state", read_state)
      .def("write_state", write_state)
      .def("reset_state", &api::Session::reset_state, nb::call_guard<nb::gil_scoped_release>())
      .def("changed_state_bytes", changed_state_bytes)
      .def("write_state_bytes", write_state_bytes);
}

}  // namespace wootz::python
