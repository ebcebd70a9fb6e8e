#include "api/open/model_file.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include "api/open/foreign_file.hpp"
#include "base/failure.hpp"
#include "compiler/emit/package_saver.hpp"
#include "compiler/ir/assumptions.hpp"
#include "compiler/ir/text/parser.hpp"
#include "formats/onnx/reader.hpp"
#include "frontends/llm/folder/folder.hpp"
#include "frontends/llm/import.hpp"
#include "frontends/pt2/import.hpp"
#include "language/engine/attachments.hpp"
#include "runtime/cpu/parallel.hpp"

namespace wootz::api {
namespace {

template <class Read>
auto naming_errors(const ModelFile& file, const Read& read) {
  const auto named = [&](std::string_view message) {
    const std::string label = escaped(file.label);
    return message.starts_with("'" + label + "'") ? std::string(message)
                                                  : fmt::format("{}: {}", label, message);
  };
  try {
    return read();
  } catch (const Failure& failure) {
    fail(failure.kind(), "{}", named(failure.what()));
  } catch (const Error& error) {
    fail("{}", named(error.what()));
  }
}

const std::string& state_name(const EntryFile& entry, const std::string& buffer) {
  const auto found = entry.state_names.find(buffer);
  return found == entry.state_names.end() ? buffer : found->second;
}

// The buffers of an entry point that are state even if it does not write them.
std::set<std::string> buffers_among(const EntryFile& entry, std::set<std::string> state) {
  for (const auto& [buffer, name] : entry.state_names) state.insert(buffer);
  return state;
}

void rename_state(const EntryFile& entry, ir::Graph& graph) {
  std::set<std::string> buffers;
  std::set<std::string> names;
  for (const ir::NodeId id : graph.forwards()) {
    auto* state = std::get_if<ir::State>(&graph.nodes[id].op);
    if (state == nullptr) continue;
    buffers.insert(state->name);
    state->name = state_name(entry, state->name);
    require(names.insert(state->name).second, "two of its buffers would be the state '{}'; name them apart",
            escaped(state->name));
  }
  for (const auto& [buffer, name] : entry.state_names) {
    require(!name.empty(), "the name of the state that '{}' is cannot be empty", escaped(buffer));
    require(buffers.contains(buffer),
            "it has no buffer '{}' to be the state '{}'; use a name from named_buffers()", escaped(buffer),
            escaped(name));
  }
}

zip::Source archive_of(const ModelFile& file) {
  return file.bytes.size() > 0 ? zip::Source(file.bytes) : zip::Source(file.opened);
}

ir::Graph import_entry(const EntryFile& entry, const std::set<std::string>& shared_state,
                       const std::shared_ptr<ir::Provenance>& provenance) {
  return naming_errors(entry.file, [&] {
    ir::Graph graph =
        entry.file.onnx_model
            ? import_onnx(*entry.file.onnx_model, entry.onnx, provenance)
            : pt2::import_archive(archive_of(entry.file), buffers_among(entry, shared_state), provenance);
    graph.name = entry.name;
    rename_state(entry, graph);
    return graph;
  });
}

std::set<std::string> state_names(const ir::Module& module) {
  std::set<std::string> names;
  for (const ir::Graph& graph : module.entries) {
    for (const ir::NodeId id : graph.forwards()) {
      if (const auto* state = graph[id].as<ir::State>()) names.insert(state->name);
    }
  }
  return names;
}

bool has_constant_among(const ir::Graph& graph, const std::set<std::string>& names) {
  for (const ir::NodeId id : graph.forwards()) {
    const auto* constant = graph[id].as<ir::Constant>();
    if (constant != nullptr && names.contains(constant->name)) return true;
  }
  return false;
}

ir::Module read_ir(const EntryFile& entry) {
  const std::string& name = entry.name;
  const ModelFile& file = entry.file;
  require(entry.state_names.empty(), "'{}' is IR text, which names its own state", escaped(file.label));
  ir::Module module = read_as_written(file);
  ir::guard_assumptions(module);
  if (name != default_entry_name) {
    require(module.entries.size() == 1, "'{}' names its own entry points, so it cannot be given a name",
            escaped(file.label));
    module.entries[0].name = name;
  }
  return module;
}

struct Imported {
  ir::Module module;
  std::vector<runtime::Attachment> attachments;
};

Imported import_checkpoint(const EntryFile& entry, const compiler::Options& options) {
  require(entry.name == default_entry_name && entry.state_names.empty(),
          "'{}' is {}, which names its own entry points and state", escaped(entry.file.label),
          entry.file.kind_of_checkpoint());
  const llm::Checkpoint checkpoint =
      entry.file.folder ? *entry.file.folder : llm::gguf_checkpoint(gguf::File(entry.file.opened));
  llm::ImportOptions wanted = {.context = entry.cache.context,
                               .cache_tokens = entry.cache.tokens,
                               .quantization = entry.quantization,
                               .for_gpu = !options.cuda_chips.empty()};
  if (entry.only_for_text) wanted.entries = llm::EntrySet::step;
  if (entry.cache.dtype) wanted.cache_dtype = *entry.cache.dtype;
  wanted.progress = [&](double share) {
    if (options.progress) options.progress(fmt::format("packing weights ({:.0f}%)", 100 * share));
  };
  llm::LanguageModel model = naming_errors(entry.file, [&] { return llm::import_model(checkpoint, wanted); });
  return {std::move(model.module),
          language::make_attachments({checkpoint.metadata, entry.file.tokenizer_json},
                                     {model.context, model.rewind, model.page_tokens, model.page_windows})};
}

ir::Module import_exports(const std::vector<EntryFile>& entries) {
  ir::Module module;
  const auto provenance = std::make_shared<ir::Provenance>();
  const ir::Provenance::Mark start = provenance->mark();
  for (const EntryFile& entry : entries) module.entries.push_back(import_entry(entry, {}, provenance));
  // An entry point that only reads a buffer has taken it for a constant, though another may change it.
  const std::set<std::string> state = state_names(module);
  if (std::ranges::any_of(module.entries,
                          [&](const ir::Graph& graph) { return has_constant_among(graph, state); })) {
    provenance->forget_since(start);
    for (size_t i = 0; i < entries.size(); ++i)
      module.entries[i] = import_entry(entries[i], state, provenance);
  }
  return module;
}

// One set of dimensions serves all the entry points, each of which may have only some of them.
void check_dimensions_of(const std::vector<EntryFile>& entries) {
  std::vector<const onnx::ModelProto*> models;
  for (const EntryFile& entry : entries) {
    if (entry.file.onnx_model) models.push_back(entry.file.onnx_model.get());
  }
  for (const EntryFile& entry : entries) check_dimensions(entry.onnx.dimensions, models);
}

Imported import_files(const std::vector<EntryFile>& entries, const compiler::Options& options) {
  using enum ModelFile::Format;
  require(!entries.empty(), "there is no model to compile");
  for (const EntryFile& entry : entries) {
    const ModelFile& file = entry.file;
    check_precision(file, options.precision);
    check_quantization(file, entry.quantization);
    require(file.format != package,
            "'{}' is a package, which is already compiled and holds no IR; give the .pt2 or ONNX file, or "
            "load or "
            "run it as it is",
            escaped(file.label));
    require(file.is_export() || entries.size() == 1,
            "'{}' is {}, which cannot be compiled together with other files", escaped(file.label),
            file.format == checkpoint ? file.kind_of_checkpoint() : "IR text");
  }
  std::set<std::string_view> names;
  for (const EntryFile& entry : entries) {
    const std::string& name = entry.name;
    const ModelFile& file = entry.file;
    require(entry.tokenizer.empty() || file.is_export() || file.format == ir_text,
            "'{}' is a language model, which brings its own tokenizer; leave out the other",
            escaped(file.label));
    require(!name.empty(), "the name of an entry point cannot be empty");
    require(names.insert(name).second, "two entry points are named '{}'; give each model a name of its own",
            escaped(name));
    require(file.format == checkpoint || !entry.cache.is_given(),
            "'{}' is not a GGUF file or a folder, so it has no context or KV cache to choose",
            escaped(file.label));
  }
  check_dimensions_of(entries);
  const EntryFile& first = entries.front();
  if (first.file.format == checkpoint) return import_checkpoint(first, options);
  return {first.file.format == ir_text ? read_ir(first) : import_exports(entries), first.tokenizer};
}

ModelFile::Format format_of(const ReadOnlyFile& file) {
  using enum ModelFile::Format;
  const Bytes magic = file.read_start(8);
  if (runtime::is_package(magic)) return package;
  if (magic.text().starts_with("PK\3\4")) return export_archive;
  if (gguf::is_gguf(magic)) return checkpoint;
  const Bytes start = file.read_start(1 << 20);  // IR text may open with comments.
  if (ir::is_ir_text(start.text())) return ir_text;
  if (onnx::is_model(start.text(), start.size() == file.size())) return onnx;
  fail("'{}' is {}", escaped(file.path()), explain_foreign_file(start.text()));
}

ModelFile open_folder(const std::string& path) {
  ModelFile file = {.label = path, .format = ModelFile::Format::checkpoint};
  naming_errors(file, [&] {
    file.folder = std::make_shared<const llm::Checkpoint>(llm::folder_checkpoint(path));
    file.tokenizer_json = llm::folder_tokenizer(path);
  });
  return file;
}

ModelFile open_regular_file(const std::string& path) {
  const auto opened = std::make_shared<const ReadOnlyFile>(path);
  return {.label = path, .format = format_of(*opened), .opened = opened};
}

void read_onnx(ModelFile& file, const std::optional<std::string>& path) {
  file.onnx_model = std::make_shared<const onnx::ModelProto>(
      naming_errors(file, [&] { return onnx::read_model(file.bytes, path); }));
}

void require_package(const ModelFile& file) {
  require(file.format == ModelFile::Format::package, "'{}' is not a Wootz package; compile it first",
          escaped(file.label));
}

}  // namespace

ModelFile ModelFile::open(const std::string& path, runtime::Loading loading) {
  std::error_code ignored;
  ModelFile file = std::filesystem::is_directory(path, ignored) ? open_folder(path) : open_regular_file(path);
  file.loading = loading;
  if (file.format == Format::package) runtime::require_package_name(path);
  require(file.format == Format::package || loading == runtime::Loading::copy,
          "'{}' is not a Wootz package, and only a package can be mapped; compile it first", escaped(path));
  if (file.format == Format::onnx) naming_errors(file, [&] { onnx::check_file_size(file.opened->size()); });
  if (file.format == Format::onnx || file.format == Format::ir_text)
    file.bytes = runtime::read_in_parallel(*file.opened);
  if (file.format == Format::onnx) read_onnx(file, path);
  return file;
}

ModelFile ModelFile::of_onnx_bytes(std::string_view content) {
  require(onnx::is_model(content, true), "the bytes are {}", explain_foreign_file(content));
  onnx::check_file_size(content.size());
  ModelFile file = {.label = "the model", .format = Format::onnx, .bytes = Bytes::copy_of(content)};
  read_onnx(file, std::nullopt);
  return file;
}

void check_precision(const ModelFile& file, Precision precision) {
  if (precision == Precision::none) return;
  require(file.format != ModelFile::Format::package,
          "'{}' is a package, whose precision was settled when it was compiled; give the .pt2 or ONNX file, "
          "or leave "
          "out the precision",
          escaped(file.label));
  require(!file.folder,
          "'{}' is a language model, whose weights keep their types unless they are quantised; leave out the "
          "precision, or use --quantize q8_0",
          escaped(file.label));
  require(file.format != ModelFile::Format::checkpoint,
          "'{}' is a GGUF file, whose weights keep the types that it gives them; leave out the precision, or "
          "use a file of another quantisation, such as Q8_0",
          escaped(file.label));
}

void check_quantization(const ModelFile& file, Quantization quantization) {
  if (quantization == Quantization::none || file.format == ModelFile::Format::checkpoint) return;
  fail("'{}' is not a GGUF file or a Hugging Face folder, so it cannot be quantised; {}", escaped(file.label),
       file.format == ModelFile::Format::package ? "quantise the model as it is compiled"
                                                 : "choose the precision int8");
}

ir::Module import_module(const std::vector<EntryFile>& entries) { return import_files(entries, {}).module; }

ir::Module import_module(const std::vector<EntryFile>& entries, compiler::Options& options,
                         const ReadSamples& calibration) {
  if (options.progress) options.progress("importing");
  ir::Module module = import_files(entries, {.precision = options.precision}).module;
  add_calibration(module, options, calibration);
  return module;
}

CompiledModel compile(const std::vector<EntryFile>& entries, const compiler::Options& options,
                      const SampleReaders& readers) {
  if (readers.calibration) require_calibrated(options.precision);
  if (options.progress) options.progress("importing");
  Imported imported = import_files(entries, options);
  if (options.precision != Precision::none)
    return compile_with_precision(std::move(imported.module), options, readers,
                                  std::move(imported.attachments));
  return {compiler::compile(std::move(imported.module), options, std::move(imported.attachments))};
}

ir::Module read_as_written(const ModelFile& file, const OnnxOptions& onnx) {
  if (file.format != ModelFile::Format::ir_text)
    return import_module({{.name = default_entry_name, .file = file, .onnx = onnx}});
  check_dimensions(onnx.dimensions, {});
  ir::WeightStore weights(std::filesystem::path(file.opened->path()).parent_path());
  std::vector<std::string_view> stages;
  for (const compiler::Pass& pass : compiler::all_passes()) stages.push_back(pass.name);
  return ir::parse(file.bytes.text(), file.label, weights, stages);
}

runtime::Package load_package(const ModelFile& file) {
  require_package(file);
  return naming_errors(file, [&] { return runtime::load_package(*file.opened, file.loading); });
}

runtime::Program read_package_without_weights(const ModelFile& file) {
  require_package(file);
  return naming_errors(file, [&] { return runtime::read_package_without_weights(*file.opened); });
}

CompiledModel compile_package(const std::vector<EntryFile>& entries, compiler::Options options,
                              const std::string& path, const SampleReaders& readers) {
  if (options.targets.empty()) options.targets = runtime::host_family_targets();
  emit::PackageSaver saver(path, std::move(options));
  CompiledModel compiled = compile(entries, saver.options(), readers);
  saver.write(compiled.program);
  for (const EntryFile& entry : entries) {
    const ModelFile& file = entry.file;
    const bool is_mapped = file.format == ModelFile::Format::export_archive && file.bytes.size() > 0;
    if (is_mapped) file.opened->require_unchanged();
  }
  saver.commit();
  return {{.log = std::move(compiled.log)}, std::move(compiled.report)};
}

}  // namespace wootz::api
