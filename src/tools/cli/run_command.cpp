#include "tools/cli/commands.hpp"

#include "api/open/seed.hpp"
#include "base/error.hpp"
#include "formats/npy/npy.hpp"
#include "runtime/signature.hpp"
#include "tools/cli/arguments.hpp"

namespace wootz::cli {

std::string run(const Arguments& arguments) {
  const std::shared_ptr model = open_model(open_file(arguments), arguments, MissingInputs::refused);
  const size_t index = chosen_entry(model->program(), arguments);
  const runtime::Entry& entry = model->program().entries[index];
  const std::vector<std::string> paths = result_paths(entry, arguments.output);
  for (const std::string& path : paths) refuse_to_overwrite_inputs(arguments, path);

  const std::vector<Array> inputs = all_inputs(entry, read_inputs(entry, split_names(arguments.inputs)));
  runtime::Context context(model);
  if (arguments.generating.seed) api::seed_generator(context, *arguments.generating.seed);
  std::vector<Array> results = context.run(index, inputs);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (entry.inputs[i].mutated) results.push_back(inputs[i]);
  }
  npy::write_files(results, paths);

  std::string text;
  for (size_t i = 0; i < paths.size(); ++i) {
    text +=
        fmt::format("{}  {}\n", escaped(paths[i]), runtime::type_text(results[i].dtype, results[i].shape));
  }
  return text;
}

}  // namespace wootz::cli
