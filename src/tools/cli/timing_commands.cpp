#include <chrono>
#include <filesystem>
#include <utility>

#include "api/open/language_model.hpp"
#include "base/file.hpp"
#include "base/format.hpp"
#include "frontends/llm/import.hpp"
#include "inspect/profile/token_benchmark.hpp"
#include "inspect/report/report.hpp"
#include "tools/cli/arguments.hpp"
#include "tools/cli/commands.hpp"

namespace wootz::cli {
namespace {

using namespace wootz::inspect;

BenchmarkOptions timing_options(const Arguments& arguments, const runtime::Program& program, size_t index) {
  const runtime::Entry& entry = program.entries[index];
  BenchmarkOptions options = {.entry = index,
                              .values = read_inputs(entry, split_names(arguments.inputs)),
                              .seconds = arguments.seconds.value_or(1),
                              .runs = arguments.runs};
  options.shapes = parse_shapes(entry, arguments.shapes);
  return options;
}

Profile take_profile(const Arguments& arguments, const std::shared_ptr<const runtime::Model>& model,
                     size_t entry) {
  const ProgressLine progress;
  progress("timing");
  return wootz::inspect::profile(model, timing_options(arguments, model->program(), entry));
}

ProfileLayout layout_of(const Arguments& arguments) {
  const auto shows = [&](std::string_view table) { return arguments.by.empty() || arguments.by == table; };
  const size_t most_rows = arguments.by.empty() ? 12 : 40;
  return {shows("kernel"), shows("module"), shows("line"), arguments.all ? SIZE_MAX : most_rows};
}

// With its model, loaded.
std::pair<Report, std::shared_ptr<const runtime::Model>> compile_for_report(const Arguments& arguments) {
  const ProgressLine progress;
  api::DeviceChoice device = arguments.loading.device;
  compiler::Options options = device.add_gpu_target(compiler_options(arguments, progress));
  ir::Module module = api::import_module({{.name = api::default_entry_name,
                                           .file = open_file(arguments),
                                           .onnx = onnx_options(arguments, MissingInputs::made_up)}},
                                         options, calibration_reader(arguments));
  const size_t entry = chosen_entry(module, arguments);
  Report report(std::move(module), entry, options);
  const api::LoadedModel loaded = device.load(report.program());
  report_placement(loaded, progress);
  return {std::move(report), loaded.model};
}

std::string bench_tokens(const Arguments& arguments, const api::ModelFile& file) {
  using Clock = std::chrono::steady_clock;
  if (!arguments.inputs.empty() || !arguments.shapes.empty() || arguments.seconds)
    throw UsageError("for a language model, --input, --shape and --seconds need an --entry");
  TokenBenchmarkOptions options;
  options.prefill_tokens = arguments.prefill_tokens.value_or(options.prefill_tokens);
  options.decode_tokens = arguments.decode_tokens.value_or(options.decode_tokens);
  options.depth = arguments.depth.value_or(options.depth);
  options.sequences = arguments.sequences.value_or(options.sequences);
  if (arguments.runs > 0) options.runs = arguments.runs;
  api::LoadOptions loading = arguments.loading;
  api::CacheOptions& cache = loading.cache;
  if (cache.context == 0 && file.format == api::ModelFile::Format::checkpoint)
    cache.context = std::max(llm::default_context, static_cast<int64_t>(options.context()));

  const ProgressLine progress;
  const Clock::time_point start = Clock::now();
  const std::shared_ptr model = open_language_model(file, loading, progress);
  const std::unique_ptr decoder = language::make_decoder(model, cache.context, cache.tokens);
  const std::chrono::duration<double> load_time = Clock::now() - start;
  progress("timing");
  TokenBenchmark result = benchmark(*decoder, options);
  result.load_seconds = load_time.count();
  result.hardware = Hardware::of(*model);
  return arguments.json ? describe_as_json(result) : describe(result);
}

}  // namespace

std::string bench(const Arguments& arguments) {
  api::ModelFile file = open_file(arguments);
  if (!arguments.entry && api::is_language_model(file)) return bench_tokens(arguments, file);
  if (arguments.prefill_tokens || arguments.decode_tokens || arguments.depth || arguments.sequences ||
      arguments.loading.cache.is_given())
    throw UsageError(
        "-p, -n, --depth, --sequences, --context, --cache-tokens and --cache-dtype are for a language model, "
        "with no --entry");
  // This frees the copy of an export.
  const std::shared_ptr model = open_model(std::exchange(file, {}), arguments, MissingInputs::made_up);
  const BenchmarkOptions options =
      timing_options(arguments, model->program(), chosen_entry(model->program(), arguments));
  const ProgressLine progress;
  progress("timing");
  const Benchmark result = benchmark(model, options);
  return arguments.json ? describe_as_json(model->program(), result) : describe(model->program(), result);
}

std::string profile(const Arguments& arguments) {
  std::optional<AtomicFile> trace;
  if (arguments.trace) {
    refuse_to_overwrite_inputs(arguments, *arguments.trace);
    trace.emplace(*arguments.trace);
  }
  const std::shared_ptr model = open_model(open_file(arguments), arguments, MissingInputs::made_up);
  const Profile result = take_profile(arguments, model, chosen_entry(model->program(), arguments));
  if (trace) {
    trace->write(describe_as_trace(model->program(), result));
    trace->commit();
  }
  return arguments.json ? describe_as_json(model->program(), result)
                        : describe(model->program(), result, layout_of(arguments));
}

std::string report(const Arguments& arguments) {
  refuse_to_overwrite_inputs(arguments, arguments.output);
  AtomicFile file(arguments.output);
  auto [report, model] = compile_for_report(arguments);
  const Profile result = take_profile(arguments, model, 0);
  file.write(report.html(std::filesystem::path(arguments.model).filename().string(), result));
  file.commit();
  // The model names these files, and the page may be shared.
  std::string text;
  for (const std::string& path : report.copied_files()) text += fmt::format("includes {}\n", escaped(path));
  return text;
}

}  // namespace wootz::cli
