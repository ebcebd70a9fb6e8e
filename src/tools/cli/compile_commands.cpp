// `wootz compile` and `wootz opt`.

#include <algorithm>
#include <iostream>

#include "api/open/language_model.hpp"
#include "api/open/tokenizer_file.hpp"
#include "base/error.hpp"
#include "base/split.hpp"
#include "compiler/chosen_passes.hpp"
#include "compiler/emit/cpp_saver.hpp"
#include "compiler/ir/assumptions.hpp"
#include "compiler/ir/text/printer.hpp"
#include "inspect/precision/describe.hpp"
#include "inspect/precision/layers.hpp"
#include "language/engine/notices.hpp"
#include "tools/cli/arguments.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/mapped_export.hpp"

namespace wootz::cli {
namespace {

// Plain `cuda` is the target of that name, and needs no GPU. The others ask this machine's.
compiler::Options options_with_device(const Arguments& arguments, const ProgressLine& progress) {
  compiler::Options options = compiler_options(arguments, progress);
  if (arguments.device_name == "cuda") {
    if (options.cuda_chips.empty()) options.cuda_chips = compiler::portable_chips();
    return options;
  }
  api::DeviceChoice device = arguments.loading.device;
  options = device.add_gpu_target(std::move(options));
  if (!device.fallback_reason().empty())
    progress.note("--device auto adds no target: " + device.fallback_reason());
  return options;
}

api::SampleReaders sample_readers(const Arguments& arguments) {
  if (arguments.inputs.empty()) return {calibration_reader(arguments)};
  return {calibration_reader(arguments), [&](const runtime::Program& signatures) {
            const size_t index = chosen_entry(signatures, arguments);
            const runtime::Entry& entry = signatures.entries[index];
            return std::vector<inspect::Sample>{
                {"--input", index, all_inputs(entry, read_inputs(entry, split_names(arguments.inputs)))}};
          }};
}

api::CompiledModel compile_to_cpp(const std::vector<api::EntryFile>& entries, compiler::Options options,
                                  const std::string& path, const api::SampleReaders& readers) {
  emit::CppSaver saver(path, std::move(options));
  api::CompiledModel compiled = api::compile(entries, saver.options(), readers);
  saver.finish(compiled);
  return compiled;
}

// --input is for the only model, or else for the one that --entry names.
void add_onnx_options(const Arguments& arguments, std::vector<api::EntryFile>& entries) {
  bool takes_example = false;
  for (api::EntryFile& entry : entries) {
    entry.onnx = onnx_options(arguments, MissingInputs::refused);
    if (entries.size() > 1 && entry.name != arguments.entry.value_or(api::default_entry_name)) {
      entry.onnx.read_example = nullptr;
    } else if (entry.file.onnx_model) {
      takes_example = true;
    }
  }
  if (!arguments.inputs.empty() && !takes_example && arguments.compiling.precision == Precision::none)
    throw UsageError("here --input is for measuring the error of a --precision; choose one, or leave it out");
}

// Takes ENTRY:BUFFER=NAME.
void name_state(const std::string& argument, std::vector<api::EntryFile>& entries) {
  for (api::EntryFile& entry : entries) {
    if (!argument.starts_with(entry.name + ':')) continue;
    const std::string rest = argument.substr(entry.name.size() + 1);
    const size_t equals = rest.find('=');
    if (equals != std::string::npos &&
        entry.state_names.emplace(rest.substr(0, equals), rest.substr(equals + 1)).second)
      return;
  }
  throw UsageError(
      fmt::format("--state-name takes ENTRY:BUFFER=NAME, once for a buffer of an entry point, not '{}'",
                  escaped(argument)));
}

void report_language_model(const api::EntryFile& entry) {
  if (entry.file.format != api::ModelFile::Format::checkpoint) return;
  const language::TokenizerSource source = api::read_tokenizer_source(entry.file);
  const ProgressLine progress;
  progress.note(language::context_notice(source.metadata, entry.cache.context));
  progress.note(language::tokenizer_notice(source));
}

std::string describe_log(const Arguments& arguments, const compiler::Log& log) {
  if (!log.dump_folder.empty())
    std::cerr << "wootz: kept the intermediate files in " << escaped(log.dump_folder) << '\n';
  if (!arguments.compiling.dump_dir.empty() && !arguments.names_keep_level)
    std::cerr << "wootz: nothing was kept in --dump-dir; add --keep-intermediate pipeline\n";
  return (arguments.explain ? describe_remarks(log) : "") +
         (arguments.time_passes ? describe_times(log) : "");
}

std::string describe_precision(const PrecisionReport& report) {
  if (report.precision == Precision::none) return "";
  return inspect::describe(report) +
         (report.samples == 0 ? "To see its error against float32, give --input.\n" : "");
}

}  // namespace

std::string compile(const Arguments& arguments) {
  const api::SampleReaders readers = sample_readers(arguments);
  for (const InputFile& file : split_names(arguments.inputs))
    refuse_to_overwrite(file.path, arguments.output);
  std::vector<api::EntryFile> entries;
  for (const auto& [name, path] : split_names(arguments.models)) {
    refuse_to_overwrite(path, arguments.output);
    entries.push_back({name.empty() ? api::default_entry_name : name, open_or_fetch(path)});
    if (arguments.emit != "cpp") map_export(entries.back().file);
    entries.back().cache = arguments.loading.cache;
    entries.back().quantization = arguments.loading.quantization;
  }
  add_onnx_options(arguments, entries);
  if (arguments.tokenizer) {
    if (arguments.emit == "cpp")
      throw UsageError("only a package can hold a tokenizer; leave out --emit cpp");
    refuse_to_overwrite(*arguments.tokenizer, arguments.output);
    const ProgressLine progress;
    entries.front().tokenizer = api::tokenizer_attachments(*arguments.tokenizer, std::cref(progress));
  }
  for (const std::string& argument : arguments.state_names) name_state(argument, entries);
  const api::CompiledModel compiled = [&] {
    const ProgressLine progress;
    const auto save = arguments.emit == "cpp" ? compile_to_cpp : api::compile_package;
    return save(entries, options_with_device(arguments, progress), arguments.output, readers);
  }();
  report_language_model(entries.front());
  return describe_log(arguments, compiled.log) + describe_precision(compiled.report);
}

std::string opt(const Arguments& arguments) {
  if (arguments.list) return compiler::list_passes();
  if (arguments.model.empty()) throw UsageError("name a .pt2, ONNX or .wir file, or give --list");
  compiler::Options options = arguments.compiling;
  as_usage(
      [&] { return compiler::choose_passes({}, split_lists(arguments.passes), options.skipped_passes); });
  refuse_to_overwrite_inputs(arguments, arguments.output);
  const api::ModelFile file = open_file(arguments);
  ir::Module module = api::read_as_written(file, onnx_options(arguments, MissingInputs::refused));
  const std::vector<compiler::Pass> passes =
      compiler::choose_passes(module, split_lists(arguments.passes), options.skipped_passes);
  const auto narrows = [](const compiler::Pass& pass) {
    return pass.name.starts_with(inspect::narrowing_pass);
  };
  if (options.precision != Precision::none && std::ranges::none_of(passes, narrows))
    throw UsageError(fmt::format("--precision needs the pass {} among --passes", inspect::narrowing_pass));
  api::add_calibration(module, options, calibration_reader(arguments));
  // Passes take a graph's sizes on trust.
  if (file.format == api::ModelFile::Format::ir_text && !passes.empty()) ir::guard_assumptions(module);
  const std::string text = describe_log(arguments, compiler::run_passes(module, passes, options));
  if (!arguments.output.empty()) compiler::save_ir(module, arguments.output);
  return text.empty() && arguments.output.empty() ? print(module) : text;
}

}  // namespace wootz::cli
