// Compiling, loading, calling and saving models.

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "api/open/tokenizer_file.hpp"
#include "arguments.hpp"
#include "arrays.hpp"
#include "aten_graph.hpp"
#include "bindings.hpp"
#include "compiler/package_precision.hpp"
#include "compiler/precision_options.hpp"
#include "devices.hpp"
#include "fingerprints.hpp"
#include "frontends/trace/body.hpp"
#include "gil.hpp"
#include "gpu.hpp"
#include "inspect/describe/describe.hpp"
#include "precision.hpp"
#include "runtime/cpu/thread_count.hpp"
#include "runtime/cuda/model.hpp"
#include "runtime/package/header.hpp"
#include "runtime/replacement.hpp"
#include "runtime/signature.hpp"

namespace wootz::python {
namespace {

// Only PyTorch's tensors have a storage that may start before them.
void check_storage_offset(const runtime::Port& port, nb::handle tensor) {
  if (!port.storage_offset) return;
  const auto offset = nb::cast<int64_t>(tensor.attr("storage_offset")());
  require(
      offset == *port.storage_offset,
      "input '{}' must have the storage offset {}, like the example that the model was exported with, but "
      "has {}: the model addresses its storage, as with as_strided. Pass a clone",
      escaped(port.name), *port.storage_offset, offset);
}

// The arrays of one call.
struct Inputs {
  Inputs(const std::vector<runtime::Port>& ports, const nb::sequence& arrays)
      : borrowed(ports.size()), views(ports.size()) {
    for (size_t i = 0; i < ports.size(); ++i) {
      const nb::object array = arrays[i];
      const Library its_library = library_of(array);
      borrowed[i] = borrow_input(ports[i], array, its_library);
      if (its_library == Library::torch) check_storage_offset(ports[i], array);
      views[i] = trace::Body::of(borrowed[i].tensor).elements();
      library = std::max(library, its_library);
      if (ports[i].mutated) note_write_to_memory(views[i]);
      if (ports[i].mutated && its_library == Library::torch) torch::note_write(array);
      if (views[i].device == Device::cuda && !first_on_gpu) first_on_gpu = array;
    }
  }

  std::vector<BorrowedArray> borrowed;
  std::vector<TensorView> views;
  Library library = Library::none;
  nb::object first_on_gpu;
};

// Throws Error unless the inputs that are on a GPU are on that one.
int gpu_of(api::Session& session, size_t entry, const Inputs& inputs) {
  const runtime::cuda::Model* model = session.loaded().model->gpu();
  const int gpu = model == nullptr ? trace::no_gpu : model->gpu().index();
  for (size_t i = 0; i < inputs.borrowed.size(); ++i) {
    const int given = inputs.borrowed[i].tensor.gpu();
    if (given == trace::no_gpu || given == gpu) continue;
    fail("input '{0}' is on {1}, but the model is on {2}; move the input, or give the model device='{1}'",
         escaped(session.program().entries[entry].inputs[i].name), trace::device_text(given),
         trace::device_text(gpu));
  }
  return gpu;
}

nb::list run_on_gpu(api::Session& session, size_t entry, const Inputs& inputs) {
  const GpuWork work(gpu_of(session, entry, inputs), inputs.borrowed, inputs.library);
  std::vector<Tensor> outputs;
  const auto allocate = [&](std::span<const std::vector<int64_t>> shapes) {
    // The runtime refuses to put outputs on a GPU if their sizes depend on data.
    if (!std::ranges::all_of(shapes, runtime::is_known)) return std::vector<void*>(shapes.size());
    const WithGil acquire;
    std::vector<void*> addresses;
    for (const runtime::Port& port : session.program().entries[entry].outputs) {
      outputs.push_back(trace::Body::make(port.dtype, shapes[addresses.size()]));
      work.allocate(outputs.back());
      addresses.push_back(outputs.back().raw_data());
    }
    return addresses;
  };
  {
    const WithoutGil release;
    session.run(entry, inputs.views, allocate, {Device::cuda, work.stream()});
    for (const Tensor& output : outputs) work.end_use(output);
    work.finish();
  }
  nb::list results;
  for (const Tensor& output : outputs) results.append(give(output, inputs.library, inputs.first_on_gpu));
  return results;
}

nb::list run(api::Session& session, size_t entry, const nb::sequence& arrays, bool gives_torch) {
  const Inputs inputs(session.program().entries.at(entry).inputs, arrays);
  if (inputs.first_on_gpu) return run_on_gpu(session, entry, inputs);
  std::vector<Array> outputs;
  {
    const WithoutGil release;
    outputs = session.run(entry, inputs.views);
  }

  const Library library = gives_torch || inputs.library == Library::torch ? Library::torch : Library::numpy;
  nb::list results;
  for (const Array& output : outputs) results.append(give(tensor_of(output), library));
  return results;
}

nb::list run_on_threads(api::Session& session, size_t entry, const nb::sequence& arrays, int threads) {
  const runtime::OwnThreadCount count(threads);
  return run(session, entry, arrays, false);
}

bool takes(const api::Session& session, size_t entry, const nb::sequence& arrays) {
  try {
    return session.takes(entry, Inputs(session.program().entries.at(entry).inputs, arrays).views);
  } catch (const Error&) {
    return false;  // One is not an array of any dtype that Wootz has.
  }
}

nb::list run_to_torch_cuda(api::Session& session, size_t entry, const nb::sequence& arrays) {
  Inputs inputs(session.program().entries.at(entry).inputs, arrays);
  inputs.library = Library::torch;
  return run_on_gpu(session, entry, inputs);
}

nb::tuple place(api::Session& session) {
  {
    const WithoutGil release;
    session.loaded();
  }
  return describe_placement(session.loaded());
}

using StateNames = std::map<std::string, std::map<std::string, std::string>>;  // By entry point and buffer.

api::Session* compile(const Sources& sources, StateNames state_names, compiler::Options options,
                      const api::LoadOptions& load, nb::handle calibration, nb::handle examples,
                      const nb::dict& examples_of_files, nb::handle dimensions, nb::handle tokenizer,
                      nb::handle progress) {
  options.progress = progress_callback(progress);
  const api::SampleReaders readers = {read_samples_with(calibration), read_samples_with(examples)};
  std::vector<api::EntryFile> entries = open_entries(sources, options.progress);
  add_onnx_options(entries, dimensions, examples_of_files);
  for (api::EntryFile& entry : entries) {
    require(!entry.onnx.read_example || entry.file.onnx_model || options.precision != Precision::none,
            "example_inputs are for an nn.Module or an ONNX file, and this model is already exported; give "
            "them to torch.export.export");
    entry.state_names = std::move(state_names[entry.name]);
    entry.quantization = load.quantization;
  }
  std::optional<std::string> tokenizer_path;
  if (!tokenizer.is_none() && !entries.empty()) tokenizer_path = path_of(nb::cast<nb::bytes>(tokenizer));
  const WithoutGil release;
  if (tokenizer_path)
    entries.front().tokenizer = api::tokenizer_attachments(*tokenizer_path, options.progress);
  return new api::Session(entries, options, load.device, readers);
}

nb::object session_of(runtime::Package package, const api::LoadOptions& options) {
  auto session = std::make_unique<api::Session>(std::move(package), options.device);
  place(*session);  // A package for another CPU should fail now, not at its first call.
  return nb::cast(session.release(), nb::rv_policy::take_ownership);
}

runtime::Package load_package(const std::string& path, runtime::Loading loading) {
  const WithoutGil release;
  const api::ModelFile file = api::ModelFile::open(path, loading);
  require(file.format != api::ModelFile::Format::checkpoint,
          "'{}' is {}, and not a Wootz package; open it with wootz.LLM", escaped(path),
          file.kind_of_checkpoint());
  return api::load_package(file);
}

nb::tuple load(const nb::bytes& path, const api::LoadOptions& options) {
  runtime::Package package = load_package(path_of(path), options.loading());
  const nb::bytes header(package.bytes.data(), sizeof(runtime::PackageHeader));
  return nb::make_tuple(session_of(std::move(package), options), header);
}

nb::tuple load_replacement(api::Session& served, const nb::bytes& path, const api::LoadOptions& options) {
  const runtime::LeaveWorkersToCalls alone;
  nb::tuple loaded = load(path, options);
  auto& next = nb::cast<api::Session&>(loaded[0]);
  {
    const WithoutGil release;
    runtime::check_replacement(*served.model(), next.model());
  }
  return loaded;
}

nb::object load_bytes(const nb::bytes& package, const api::LoadOptions& options) {
  const Bytes aligned = Bytes::copy_of({package.c_str(), package.size()});
  return session_of({aligned, runtime::read_package(aligned)}, options);
}

api::SavedState parse_saved_state(const std::optional<std::string>& name) {
  if (!name) return api::SavedState::unchosen;
  require(name == "initial" || name == "current", R"(state must be "initial" or "current", not '{}')",
          escaped(*name));
  return name == "initial" ? api::SavedState::initial : api::SavedState::current;
}

void save(api::Session& session, const nb::bytes& encoded_path, bool strip,
          const std::optional<std::string>& state, nb::handle progress) {
  const std::string path = path_of(encoded_path);
  const WithoutGil release;
  session.save(path, progress_callback(progress), strip, parse_saved_state(state));
}

api::Session* compile_from_dynamo(std::string_view json, const std::map<std::string, nb::object>& tensors,
                                  compiler::Options options, const api::LoadOptions& load,
                                  nb::handle progress) {
  options.progress = progress_callback(progress);
  std::map<std::string, Array> weights;
  for (const auto& [name, tensor] : tensors) weights[name] = dense_array(tensor);
  const WithoutGil release;
  api::DeviceChoice device = load.device;
  runtime::Program program = compile_aten_graph(json, weights, device.add_gpu_target(options));
  return new api::Session(std::move(program), device);
}

}  // namespace

void define_model(nb::module_& module) {
  using api::Session;
  using runtime::Entry;
  using runtime::Port;

  nb::class_<Port>(module, "Port")
      .def_ro("name", &Port::name)
      .def_prop_ro("dtype", [](const Port& port) { return to_string(port.dtype); })
      .def_prop_ro("type", [](const Port& port) { return type_text(port); });
  nb::class_<Entry>(module, "Entry")
      .def_ro("name", &Entry::name)
      .def_ro("inputs", &Entry::inputs)
      .def_ro("outputs", &Entry::outputs)
      .def_ro("call_structure", &Entry::call_structure)
      .def_prop_ro("signature", inspect::signature_text);
  nb::class_<Session> session_class(module, "Session");
  define_state(session_class);
  session_class
      .def_prop_ro("entries", [](const Session& session) -> auto& { return session.program().entries; })
      .def_prop_ro("dump_folder",
                   [](const Session& session) { return nb::bytes(session.dump_folder().c_str()); })
      .def_prop_ro(
          "precision",
          [](const Session& session) { return escaped(compiler::attached_precision(session.program())); })
      .def_prop_ro("precision_report",
                   [](const Session& session) { return describe_for_python(session.precision_report()); })
      .def("find_entry", &Session::find_entry, nb::arg("name").none())
      .def("place", place)
      .def("takes", takes)
      .def("run", run)
      .def("run_on_threads", run_on_threads)
      .def("run_to_torch_cuda", run_to_torch_cuda)
      .def("save", save, nb::arg(), nb::arg(), nb::arg().none(), nb::arg());

  module.def("compile", compile, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
             nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg());
  module.def("compile_aten_graph", compile_from_dynamo);
  module.def("has_lowering", has_lowering);
  module.def("check_keep_wide", [](const compiler::Options& options, const std::set<std::string>& modules) {
    compiler::check_keep_wide(options.keep_wide, modules);
  });
  module.def("load", load);
  module.def("load_replacement", load_replacement);
  module.def("load_bytes", load_bytes);
  module.def("check_thread_count", runtime::check_thread_count);
  module.def("set_threads", runtime::set_thread_count);
}

}  // namespace wootz::python
