#include "tools/cli/arguments.hpp"

#include <charconv>
#include <filesystem>

#include "api/open/hub_model.hpp"
#include "api/open/language_model.hpp"
#include "base/error.hpp"
#include "tools/cli/calibration_files.hpp"
#include "tools/cli/commands.hpp"

namespace wootz::cli {
namespace {

// Splits [NAME=]PATH. An existing file whose name has an equals sign stays whole.
InputFile split_name(const std::string& argument) {
  const size_t equals = argument.find('=');
  std::error_code ignored;
  if (equals == std::string::npos || std::filesystem::exists(argument, ignored)) return {"", argument};
  return {argument.substr(0, equals), argument.substr(equals + 1)};
}

std::pair<std::string, wootz::inspect::Extents> parse_shape(const std::string& argument) {
  const auto wrong = [&] {
    return UsageError(
        fmt::format("--shape takes NAME=SIZE,SIZE,... such as x=1,128, not '{}'", escaped(argument)));
  };
  const size_t equals = argument.rfind('=');
  if (equals == std::string::npos) throw wrong();
  wootz::inspect::Extents shape;
  const char* const end = argument.data() + argument.size();
  for (const char* separator = argument.data() + equals; separator != end;) {
    const auto [next, error] = std::from_chars(separator + 1, end, shape.emplace_back());
    if (error != std::errc() || shape.back() < 0 || (next != end && *next != ',' && *next != 'x'))
      throw wrong();
    separator = next;
  }
  return {argument.substr(0, equals), shape};
}

std::pair<std::string, ir::Range> parse_dimension(const std::string& argument) {
  const auto wrong = [&] {
    return UsageError(
        fmt::format("--dimension takes NAME=SIZE or NAME=MIN..MAX, not '{}'", escaped(argument)));
  };
  const auto number = [&](std::string_view text) {
    int64_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || end != text.data() + text.size()) throw wrong();
    return value;
  };
  const size_t equals = argument.rfind('=');
  if (equals == std::string::npos) throw wrong();
  const std::string_view sizes = std::string_view(argument).substr(equals + 1);
  const size_t dots = sizes.find("..");
  return {argument.substr(0, equals),
          {number(sizes.substr(0, dots)), number(dots == sizes.npos ? sizes : sizes.substr(dots + 2))}};
}

}  // namespace

std::vector<InputFile> split_names(const std::vector<std::string>& arguments) {
  std::vector<InputFile> files;
  files.reserve(arguments.size());
  for (const std::string& argument : arguments) files.push_back(split_name(argument));
  return files;
}

std::vector<std::optional<wootz::inspect::Extents>> parse_shapes(const runtime::Entry& entry,
                                                                 const std::vector<std::string>& arguments) {
  std::vector<std::optional<wootz::inspect::Extents>> shapes(entry.inputs.size());
  for (const std::string& argument : arguments) {
    const auto [name, shape] = parse_shape(argument);
    shapes[find_input(entry, name)] = shape;
  }
  return shapes;
}

void refuse_to_overwrite(const std::string& input, const std::string& output) {
  std::error_code ignored;
  require(!std::filesystem::equivalent(input, output, ignored),
          "writing '{}' would overwrite the input '{}'; choose another place", escaped(output),
          escaped(input));
}

void refuse_to_overwrite_inputs(const Arguments& arguments, const std::string& output) {
  refuse_to_overwrite(arguments.model, output);
  for (const InputFile& file : split_names(arguments.inputs)) refuse_to_overwrite(file.path, output);
}

compiler::Options compiler_options(const Arguments& arguments, const ProgressLine& progress) {
  compiler::Options options = arguments.compiling;
  options.progress = std::cref(progress);
  return options;
}

api::ReadSamples calibration_reader(const Arguments& arguments) {
  if (!arguments.calibration) return {};
  return [&](const runtime::Program& signatures) {
    return read_calibration(signatures.entries.front(), *arguments.calibration);
  };
}

api::OnnxOptions onnx_options(const Arguments& arguments, MissingInputs missing) {
  api::OnnxOptions options = {.makes_up_inputs = missing == MissingInputs::made_up,
                              .example_remedy = "give each of its inputs with -i NAME=FILE.npy"};
  for (const std::string& argument : arguments.dimensions) {
    const auto [name, range] = parse_dimension(argument);
    options.dimensions[name] = range;
  }
  options.read_example = [&](const runtime::Program& declared) {
    const runtime::Entry& entry = declared.entries.front();
    return api::GivenInputs{read_inputs(entry, split_names(arguments.inputs)),
                            parse_shapes(entry, arguments.shapes)};
  };
  return options;
}

void report_placement(const api::LoadedModel& loaded, const ProgressLine& progress) {
  progress.note(loaded.notice);
  progress.note(split_notice(*loaded.model));
}

api::ModelFile open_or_fetch(const std::string& path_or_name, runtime::Loading loading) {
  const ProgressLine progress;
  return api::open_or_fetch(path_or_name, loading, std::cref(progress));
}

api::ModelFile open_file(const Arguments& arguments) {
  api::ModelFile file = open_or_fetch(arguments.model, arguments.loading.loading());
  api::check_precision(file, arguments.compiling.precision);
  return file;
}

api::ModelFile open_language_file(const Arguments& arguments) {
  const ProgressLine progress;
  return api::open_language_model(arguments.model, arguments.loading.loading(), std::cref(progress));
}

api::Session open_session(const api::ModelFile& file, const Arguments& arguments, MissingInputs missing,
                          const ProgressLine& progress) {
  return api::Session::open(file, arguments.loading, compiler_options(arguments, progress),
                            calibration_reader(arguments), onnx_options(arguments, missing));
}

std::shared_ptr<const runtime::Model> open_model(const api::ModelFile& file, const Arguments& arguments,
                                                 MissingInputs missing) {
  const ProgressLine progress;
  api::Session session = open_session(file, arguments, missing, progress);
  report_placement(session.loaded(), progress);
  return session.model();
}

std::shared_ptr<const runtime::Model> open_language_model(const api::ModelFile& file,
                                                          const api::LoadOptions& options,
                                                          const ProgressLine& progress) {
  if (api::is_embedder(file)) language::refuse_to_generate();
  const api::LoadedModel loaded = api::load_language_model(file, options, std::cref(progress));
  report_placement(loaded, progress);
  return loaded.model;
}

std::unique_ptr<language::Generator> open_generator(const api::ModelFile& file, const Arguments& arguments,
                                                    std::optional<language::Tokenizer> tokenizer) {
  const ProgressLine progress;
  auto [generator, setup, loaded, notices] =
      api::open_generator(file, {arguments.loading, arguments.engine, arguments.draft}, std::cref(progress),
                          std::move(tokenizer));
  report_placement(loaded, progress);
  for (const std::string& notice : notices) progress.note(notice);
  return std::move(generator);
}

std::unique_ptr<language::Embedder> open_embedder(const api::ModelFile& file, const Arguments& arguments) {
  const ProgressLine progress;
  auto [embedder, loaded] =
      api::open_embedder(file, {arguments.loading, arguments.engine, arguments.draft}, std::cref(progress));
  report_placement(loaded, progress);
  return std::move(embedder);
}

}  // namespace wootz::cli
