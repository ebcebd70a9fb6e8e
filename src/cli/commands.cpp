#include "cli/commands.hpp"

#include <charconv>
#include <filesystem>

#include "api/describe.hpp"
#include "api/session.hpp"
#include "api/tensor_files.hpp"
#include "base/error.hpp"
#include "cli/progress_line.hpp"
#include "ir/text/printer.hpp"
#include "runtime/signature.hpp"

namespace wootz::cli {
namespace {

// Splits [NAME=]PATH. An existing file whose name has an equals sign stays whole.
api::InputFile split_name(const std::string& argument) {
  const size_t equals = argument.find('=');
  std::error_code ignored;
  if (equals == std::string::npos || std::filesystem::exists(argument, ignored)) return {"", argument};
  return {argument.substr(0, equals), argument.substr(equals + 1)};
}

std::vector<api::InputFile> split_names(const std::vector<std::string>& arguments) {
  std::vector<api::InputFile> files;
  files.reserve(arguments.size());
  for (const std::string& argument : arguments) files.push_back(split_name(argument));
  return files;
}

// NAME=1,128 or NAME=1x128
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

std::vector<runtime::Target> parse_targets(const std::vector<std::string>& names) {
  try {
    return api::parse_targets(names);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

void refuse_to_overwrite(const std::string& input, const std::string& output) {
  std::error_code ignored;
  require(!std::filesystem::equivalent(input, output, ignored),
          "writing '{}' would overwrite the input '{}'; choose another place with -o", escaped(output),
          escaped(input));
}

api::Session open_model(const std::string& path) {
  const ProgressLine progress;
  return api::Session::open(path, std::cref(progress));
}

}  // namespace

std::string compile(const Arguments& arguments) {
  const ProgressLine progress;
  const compiler::Options options = {.targets = parse_targets(arguments.targets),
                                     .progress = std::cref(progress)};
  std::vector<api::EntryFile> entries;
  for (const auto& [name, path] : split_names(arguments.models)) {
    refuse_to_overwrite(path, arguments.output);
    entries.push_back({name.empty() ? api::default_entry_name : name, api::ModelFile::open(path)});
  }
  api::compile_package(entries, options, arguments.output);
  return "";
}

std::string run(const Arguments& arguments) {
  api::Session session = open_model(arguments.model);
  const size_t index = session.find_entry(arguments.entry);
  const runtime::Entry& entry = session.program().entries[index];
  const std::vector<api::InputFile> files = split_names(arguments.inputs);
  const std::vector<std::string> paths = api::result_paths(entry, arguments.output);
  for (const std::string& path : paths) {
    refuse_to_overwrite(arguments.model, path);
    for (const api::InputFile& file : files) refuse_to_overwrite(file.path, path);
  }

  const std::vector<Array> inputs = api::all_inputs(entry, api::read_inputs(entry, files));
  std::vector<Array> results = runtime::Context(session.model()).run(index, inputs);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (entry.inputs[i].mutated) results.push_back(inputs[i]);
  }
  api::write_arrays(results, paths);

  std::string text;
  for (size_t i = 0; i < paths.size(); ++i) {
    text +=
        fmt::format("{}  {}\n", escaped(paths[i]), runtime::type_text(results[i].dtype, results[i].shape));
  }
  return text;
}

std::string bench(const Arguments& arguments) {
  api::Session session = open_model(arguments.model);
  const size_t index = session.find_entry(arguments.entry);
  const runtime::Entry& entry = session.program().entries[index];
  api::BenchmarkOptions options = {.entry = index,
                                   .values = api::read_inputs(entry, split_names(arguments.inputs)),
                                   .seconds = arguments.seconds,
                                   .runs = arguments.runs,
                                   .time_steps = arguments.steps};
  options.shapes.resize(entry.inputs.size());
  for (const std::string& argument : arguments.shapes) {
    const auto [name, shape] = parse_shape(argument);
    options.shapes[api::find_input(entry, name)] = shape;
  }

  const ProgressLine progress;
  progress("timing");
  const api::Benchmark result = api::benchmark(session.model(), options);
  return arguments.json ? api::describe_as_json(session.program(), result)
                        : api::describe(session.program(), result);
}

std::string inspect(const Arguments& arguments) {
  if (arguments.ir) {
    return ir::print(api::import_module({{api::default_entry_name, api::ModelFile::open(arguments.model)}}));
  }
  const api::Session session = open_model(arguments.model);
  return arguments.json ? api::describe_as_json(session.program()) : api::describe(session.program());
}

}  // namespace wootz::cli
