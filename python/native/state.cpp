// Reading and writing a model's state.

#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "api/session/session.hpp"
#include "arrays.hpp"
#include "base/error.hpp"
#include "bindings.hpp"
#include "frontends/trace/body.hpp"
#include "gil.hpp"

namespace wootz::python {
namespace {

// Each of these may have to wait for a call to end, and so lets go of the GIL.
std::vector<Array> copy_of_state(api::Session& session) {
  const WithoutGil release;
  return session.read_state();
}

void replace_state(api::Session& session, const std::map<std::string, TensorView>& views) {
  const WithoutGil release;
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
  std::vector<BorrowedArray> borrowed;
  std::map<std::string, TensorView> views;
  for (const auto& [name, array] : arrays) {
    Tensor& tensor = borrowed.emplace_back(borrow(array, library_of(array))).tensor;
    require(tensor.defined(), "state '{}' must be a tensor or array on the CPU or a CUDA GPU, but is {}",
            escaped(name), describe(array));
    tensor = tensor.to(Device::cpu);
    views[name] = trace::Body::of(tensor).elements();
  }
  replace_state(session, views);
}

// The two halves of an api::Session::Snapshot.
std::pair<std::vector<nb::bytes>, bool> snapshot(api::Session& session) {
  const auto [values, was_written] = [&] {
    const WithoutGil release;
    return session.snapshot();
  }();
  std::vector<nb::bytes> pieces;
  pieces.reserve(values.size());
  for (const Array& array : values) pieces.emplace_back(array.bytes.data(), array.bytes.size());
  return {pieces, was_written};
}

void restore(api::Session& session, const std::vector<nb::bytes>& pieces, bool was_written) {
  const std::vector<runtime::State>& states = session.program().states;
  api::Session::Snapshot snapshot = {.was_written = was_written};
  for (size_t i = 0; i < states.size(); ++i) {
    require(i < pieces.size() && pieces[i].size() == states[i].bytes(), "the pickle's state '{}' is damaged",
            escaped(states[i].name));
    snapshot.values.push_back(
        {states[i].dtype, states[i].shape, {nullptr, pieces[i].data(), pieces[i].size()}});
  }
  const WithoutGil release;
  session.restore(snapshot);
}

}  // namespace

void define_state(nb::class_<api::Session>& session) {
  session.def("read_state", read_state)
      .def("write_state", write_state)
      .def("reset_state", &api::Session::reset_state, nb::call_guard<WithoutGil>())
      .def("seed", &api::Session::seed, nb::call_guard<WithoutGil>())
      .def("snapshot", snapshot)
      .def("restore", restore);
}

}  // namespace wootz::python
