// Compiling, loading, calling and saving models.

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "api/aten_graph.hpp"
#include "api/describe.hpp"
#include "arguments.hpp"
#include "arrays.hpp"
#include "bindings.hpp"
#include "runtime/package_header.hpp"
#include "runtime/signature.hpp"
#include "runtime/thread_count.hpp"
#include "trace/body.hpp"

namespace wootz::python {
namespace {

nb::list run(api::Session& session, size_t entry, const nb::sequence& arrays, bool gives_torch) {
  const std::vector<runtime::Port>& ports = session.program().entries.at(entry).inputs;
  std::vector<Loan> inputs(ports.size());
  std::vector<runtime::TensorView> views(ports.size());
  for (size_t i = 0; i < ports.size(); ++i) {
    const nb::object array = arrays[i];
    const Library library = library_of(array);
    gives_torch |= library == Library::torch;
    inputs[i] = borrow(array, library);
    if (!inputs[i].tensor.defined()) {
      fail("input '{}' must be a {} tensor or array in CPU memory, but is {}", escaped(ports[i].name),
           type_text(ports[i]), describe(array));
    }
    views[i] = trace::Body::of(inputs[i].tensor).elements();
  }

  std::vector<Array> outputs;
  {
    const nb::gil_scoped_release release;
    outputs = session.run(entry, views);
  }

  nb::list results;
  for (const Array& output : outputs)
    results.append(give(tensor_of(output), gives_torch ? Library::torch : Library::numpy));
  return results;
}

using StateNames = std::map<std::string, std::map<std::string, std::string>>;  // By entry point and buffer.

api::Session* compile(const Sources& sources, StateNames state_names, const std::vector<std::string>& targets,
                      std::string_view keep_intermediate, const nb::bytes& dump_dir, nb::handle progress) {
  const compiler::Options options = {
      .targets = api::parse_targets(targets),
      .progress = calling(progress),
      .keep_intermediate = compiler::parse_keep_intermediate(keep_intermediate),
      .dump_dir = path_of(dump_dir)};
  std::vector<api::EntryFile> entries = open_entries(sources);
  for (api::EntryFile& entry : entries) entry.state_names = std::move(state_names[entry.name]);
  const nb::gil_scoped_release release;
  return new api::Session(entries, options);
}

nb::object session_of(const api::ModelFile& package) {
  auto session = std::make_unique<api::Session>(package);
  session->model();  // A package for another CPU should fail now, not at its first call.
  return nb::cast(session.release(), nb::rv_policy::take_ownership);
}

nb::tuple load(const nb::bytes& path) {
  const api::ModelFile package = api::ModelFile::open(path_of(path));
  const nb::object session = session_of(package);
  return nb::make_tuple(session, nb::bytes(package.bytes.data(), sizeof(runtime::PackageHeader)));
}

nb::object load_bytes(const nb::bytes& package) {
  const Bytes aligned = Bytes::copy_of({package.c_str(), package.size()});
  return session_of({"a pickled model", api::ModelFile::Format::package, aligned});
}

void save(const api::Session& session, const nb::bytes& encoded_path, bool strip, nb::handle progress) {
  const std::string path = path_of(encoded_path);
  const nb::gil_scoped_release release;
  session.save(path, calling(progress), strip);
}

api::Session* compile_aten_graph(std::string_view json, const std::map<std::string, nb::object>& tensors,
                                 std::string_view keep_intermediate, const nb::bytes& dump_dir,
                                 nb::handle progress) {
  const compiler::Options options = {
      .progress = calling(progress),
      .keep_intermediate = compiler::parse_keep_intermediate(keep_intermediate),
      .dump_dir = path_of(dump_dir)};
  std::map<std::string, Array> weights;
  for (const auto& [name, tensor] : tensors) weights[name] = dense_array(tensor);
  const nb::gil_scoped_release release;
  return new api::Session(api::compile_aten_graph(json, std::move(weights), options));
}

}  // namespace

void define_model(nb::module_& module) {
  using api::Session;
  using runtime::Entry;
  using runtime::Port;

  nb::class_<Port>(module, "Port")
      .def_ro("name", &Port::name)
      .def_ro("mutated", &Port::mutated)
      .def_prop_ro("dtype", [](const Port& port) { return to_string(port.dtype); })
      .def_prop_ro("type", [](const Port& port) { return type_text(port); });
  nb::class_<Entry>(module, "Entry")
      .def_ro("name", &Entry::name)
      .def_ro("inputs", &Entry::inputs)
      .def_ro("outputs", &Entry::outputs)
      .def_ro("call_structure", &Entry::call_structure)
      .def_prop_ro("signature", api::signature_text);
  nb::class_<Session> session_class(module, "Session");
  define_state(session_class);
  session_class
      .def_prop_ro("entries", [](const Session& session) -> auto& { return session.program().entries; })
      .def_prop_ro("dump_folder",
                   [](const Session& session) { return nb::bytes(session.dump_folder().c_str()); })
      .def("find_entry", &Session::find_entry, nb::arg("name").none())
      .def("run", run)
      .def("save", save);

  module.def("compile", compile);
  module.def("compile_aten_graph", compile_aten_graph);
  module.def("check_keep_intermediate",
             [](std::string_view text) { compiler::parse_keep_intermediate(text); });
  module.def("load", load);
  module.def("load_bytes", load_bytes);
  module.def("set_threads", runtime::set_thread_count);
}

}  // namespace wootz::python
