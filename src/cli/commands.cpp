#include "cli/commands.hpp"

#include "api/describe.hpp"

#include "base/error.hpp"
#include "cli/arguments.hpp"
#include "cli/progress_line.hpp"
#include "runtime/signature.hpp"

namespace wootz::cli {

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
  const api::Session session = open_model(arguments.model);
  return arguments.json ? api::describe_as_json(session.program()) : api::describe(session.program());
}

}  // namespace wootz::cli
