// wootz._native: api::Session for Python. wootz/_native.pyi states its types.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "api/aten_graph.hpp"
#include "api/check.hpp"
#include "api/describe.hpp"
#include "api/session.hpp"
#include "base/error.hpp"
#include "runtime/signature.hpp"
#include "runtime/thread_count.hpp"

namespace wootz::python {
namespace {

namespace nb = nanobind;
using Code = nb::dlpack::dtype_code;

nb::dlpack::dtype to_dlpack(DType dtype) {
  const Code code = dtype == DType::boolean ? Code::Bool
                    : dtype == DType::u8    ? Code::UInt
                    : dtype == DType::bf16  ? Code::Bfloat
                    : is_float(dtype)       ? Code::Float
                                            : Code::Int;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * byte_size(dtype)), 1};
}

std::optional<DType> from_dlpack(nb::dlpack::dtype type) {
  for (const DType dtype : all_dtypes) {
    if (to_dlpack(dtype) == type) return dtype;
  }
  return std::nullopt;
}

// NumPy cannot hand over bfloat16, so it travels as this.
constexpr nb::dlpack::dtype bfloat16_bits = nb::dtype<uint16_t>();

// The inputs of one call, kept alive and seen in place.
class BorrowedInputs {
 public:
  explicit BorrowedInputs(size_t count) {
    arrays_.reserve(count);
    views_.reserve(count);
  }

  // Returns false when the object is not an array in host memory with a dtype that we have.
  bool add(nb::handle object, bool wants_to_write) {
    const bool is_bits = nb::isinstance<nb::tuple>(object);
    if (is_bits) object = object[0];

    nb::ndarray<nb::ro>& array = arrays_.emplace_back();
    nb::ndarray<> writable;
    if (wants_to_write && nb::try_cast(object, writable, /*convert=*/false)) {
      array = nb::ndarray<nb::ro>(writable);
    } else if (!nb::try_cast(object, array, /*convert=*/false)) {
      return false;
    }
    const std::optional<DType> dtype = is_bits ? DType::bf16 : from_dlpack(array.dtype());
    if (!dtype || array.device_type() != nb::device::cpu::value) return false;
    views_.push_back({*dtype,
                      const_cast<void*>(array.data()),
                      {array.shape_ptr(), array.ndim()},
                      {array.stride_ptr(), array.ndim()},
                      writable.is_valid()});
    return true;
  }

  std::span<const runtime::TensorView> views() const { return views_; }

 private:
  std::vector<nb::ndarray<nb::ro>> arrays_;
  std::vector<runtime::TensorView> views_;
};

// The result owns the array's memory.
template <class Framework>
nb::object give_away(const Array& array, nb::dlpack::dtype dtype) {
  const nb::capsule owner(new Bytes(array.bytes),
                          [](void* bytes) noexcept { delete static_cast<Bytes*>(bytes); });
  static_assert(sizeof(size_t) == sizeof(int64_t));
  const auto* shape = reinterpret_cast<const size_t*>(array.shape.data());
  return nb::ndarray<Framework>(array.bytes.mutable_data(), array.shape.size(), shape, owner, nullptr, dtype,
                                nb::device::cpu::value)
      .cast(nb::rv_policy::reference);
}

nb::object run(api::Session& session, size_t entry, const nb::list& objects, bool gives_numpy) {
  const std::vector<runtime::Port>& ports = session.program().entries.at(entry).inputs;
  BorrowedInputs inputs(ports.size());
  for (size_t i = 0; i < ports.size(); ++i) {
    if (!inputs.add(objects[i], ports[i].mutated)) return nb::int_(i);
  }

  std::vector<Array> outputs;
  {
    const nb::gil_scoped_release release;
    outputs = session.run(entry, inputs.views());
  }

  nb::list results;
  for (const Array& output : outputs) {
    const nb::dlpack::dtype dtype = to_dlpack(output.dtype);
    results.append(gives_numpy
                       ? give_away<nb::numpy>(output, output.dtype == DType::bf16 ? bfloat16_bits : dtype)
                       : give_away<nb::no_framework>(output, dtype));
  }
  return results;
}

// Running Python code here also lets Ctrl-C stop a compile. `callback` must outlive the result.
api::Progress calling(nb::handle callback) {
  return [callback](std::string_view activity) {
    const nb::gil_scoped_acquire acquire;
    callback(escaped(activity));
  };
}

std::string path_of(const nb::bytes& encoded) {
  std::string path(encoded.c_str(), encoded.size());
  require(path.find('\0') == std::string::npos, "the path '{}' has a null character", escaped(path));
  return path;
}

using Sources = std::vector<std::tuple<std::string, nb::bytes, nb::bytes>>;

std::vector<api::EntryFile> open_entries(const Sources& sources) {
  std::vector<api::EntryFile> entries;
  for (const auto& [name, path, label] : sources) {
    entries.push_back({name, api::ModelFile::open(path_of(path))});
    entries.back().file.label = path_of(label);
  }
  return entries;
}

api::Session* compile(const Sources& sources, const std::vector<std::string>& targets,
                      std::string_view keep_intermediate, const nb::bytes& dump_dir, nb::handle progress) {
  const compiler::Options options = {
      .targets = api::parse_targets(targets),
      .progress = calling(progress),
      .keep_intermediate = compiler::parse_keep_intermediate(keep_intermediate),
      .dump_dir = path_of(dump_dir)};
  const std::vector<api::EntryFile> entries = open_entries(sources);
  const nb::gil_scoped_release release;
  return new api::Session(entries, options);
}

api::Session* load(const nb::bytes& path) {
  auto session = std::make_unique<api::Session>(api::read_package(api::ModelFile::open(path_of(path))));
  session->model();  // A package for another CPU should fail now, not at its first call.
  return session.release();
}

void save(const api::Session& session, const nb::bytes& encoded_path, nb::handle progress) {
  const std::string path = path_of(encoded_path);
  const nb::gil_scoped_release release;
  session.save(path, calling(progress));
}

// A dense tensor in the caller's memory, which must outlive the result.
using Dense = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
Array borrowed(const Dense& tensor) {
  const std::optional<DType> dtype = from_dlpack(tensor.dtype());
  require(dtype.has_value(), "a tensor has a dtype that Wootz lacks");
  return {*dtype,
          {tensor.shape_ptr(), tensor.shape_ptr() + tensor.ndim()},
          {nullptr, tensor.data(), tensor.nbytes()}};
}

std::vector<Array> borrowed(const std::vector<Dense>& tensors) {
  std::vector<Array> arrays;
  for (const Dense& tensor : tensors) arrays.push_back(borrowed(tensor));
  return arrays;
}

api::Session* compile_aten_graph(std::string_view json, const std::map<std::string, Dense>& tensors,
                                 std::string_view keep_intermediate, const nb::bytes& dump_dir,
                                 nb::handle progress) {
  const compiler::Options options = {
      .progress = calling(progress),
      .keep_intermediate = compiler::parse_keep_intermediate(keep_intermediate),
      .dump_dir = path_of(dump_dir)};
  std::map<std::string, Array> weights;
  for (const auto& [name, tensor] : tensors) weights[name] = borrowed(tensor);
  const nb::gil_scoped_release release;
  return new api::Session(api::compile_aten_graph(json, std::move(weights), options));
}

// One entry point of a model under check.
class Check {
 public:
  Check(const Sources& sources, const std::optional<std::string>& entry, std::optional<double> tolerance,
        nb::handle progress) {
    std::vector<api::EntryFile> entries = open_entries(sources);
    const nb::gil_scoped_release release;
    // It outlives the call, and torch.export.save overwrites a file in place.
    for (auto& [name, file] : entries) file.bytes = Bytes::copy_of(file.bytes.text());
    checker_.emplace(api::open_checker(entries, tolerance, calling(progress)));
    entry_ = api::Session(checker_->program()).find_entry(entry);
  }

  const runtime::Entry& entry() const { return checker_->program().entries[entry_]; }
  const ir::Graph& graph() const { return checker_->module().entries[entry_]; }

  // Throws Error unless the model takes these inputs.
  void try_inputs(const std::vector<Dense>& inputs) const {
    std::vector<Array> arrays = borrowed(inputs);
    for (Array& array : arrays) array.bytes = Bytes::copy_of(array.bytes.text());
    runtime::Context(checker_->model()).run(entry_, arrays);
  }

  nb::list values() const {
    nb::list values;
    for (const ir::SourceValue& value : graph().values) {
      values.append(
          nb::make_tuple(value.source, graph().provenance->sources()[value.source].name, value.result));
    }
    return values;
  }

  nb::dict state() const {
    nb::dict shapes;
    for (const ir::Node& node : graph().nodes) {
      if (const auto* state = node.as<ir::State>()) shapes[state->name.c_str()] = state->initial.shape;
    }
    return shapes;
  }

  std::tuple<std::string, std::string> run(const std::vector<Dense>& inputs,
                                           const std::map<size_t, Dense>& values,
                                           const std::vector<Dense>& outputs,
                                           const std::vector<Dense>& inputs_after,
                                           const std::map<std::string, Dense>& state,
                                           const nb::bytes& reproducer) const {
    inspect::Recording recording{.results = {borrowed(outputs), borrowed(inputs_after)}};
    for (const auto& [value, tensor] : values) recording.values[value] = borrowed(tensor);
    for (const auto& [name, tensor] : state) recording.results.state[name] = borrowed(tensor);
    const inspect::Call call{entry_, borrowed(inputs)};
    const std::string folder = path_of(reproducer);

    const nb::gil_scoped_release release;
    const inspect::Verdict verdict = api::check(*checker_, call, &recording, folder);
    return {describe(*graph().provenance, verdict, false), describe_as_json(*graph().provenance, verdict)};
  }

  nb::tuple fetch(const std::vector<Dense>& inputs, size_t value) const {
    const inspect::Call call{entry_, borrowed(inputs)};
    inspect::Fetched fetched;
    {
      const nb::gil_scoped_release release;
      fetched = checker_->fetch(call, value);
    }
    return nb::make_tuple(give_away<nb::no_framework>(fetched.array, to_dlpack(fetched.array.dtype)),
                          fetched.how);
  }

 private:
  std::optional<inspect::Checker> checker_;
  size_t entry_ = 0;
};

void define_module(nb::module_& module) {
  using api::Session;
  using runtime::Entry;
  using runtime::Port;

  nb::set_leak_warnings(false);  // Others, such as Dynamo's caches, hold our objects until the process ends.
  const nb::exception<Error> error(module, "Error", PyExc_RuntimeError);
  error.attr("__module__") = "wootz";
  error.attr("__doc__") =
      "What Wootz raises. The message names the cause and, where there is one, the remedy.";
  module.attr("version") = WOOTZ_VERSION;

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
  nb::class_<Session>(module, "Session")
      .def_prop_ro("entries", [](const Session& session) -> auto& { return session.program().entries; })
      .def_prop_ro("dump_folder",
                   [](const Session& session) { return nb::bytes(session.dump_folder().c_str()); })
      .def("find_entry", &Session::find_entry, nb::arg("name").none())
      .def("run", run)
      .def("save", save);

  nb::class_<Check>(module, "Check")
      .def(nb::init<const Sources&, const std::optional<std::string>&, std::optional<double>, nb::handle>(),
           nb::arg("sources"), nb::arg("entry").none(), nb::arg("tolerance").none(), nb::arg("progress"),
           nb::keep_alive<1, 5>())
      .def_prop_ro("entry", &Check::entry)
      .def_prop_ro("values", &Check::values)
      .def_prop_ro("state", &Check::state)
      .def("try_inputs", &Check::try_inputs)
      .def("run", &Check::run)
      .def("fetch", &Check::fetch);

  module.def("compile", compile);
  module.def("compile_aten_graph", compile_aten_graph);
  module.def("check_keep_intermediate",
             [](std::string_view text) { compiler::parse_keep_intermediate(text); });
  module.def("load", load);
  module.def("set_threads", runtime::set_thread_count);
}

}  // namespace
}  // namespace wootz::python

NB_MODULE(_native, module) { wootz::python::define_module(module); }
