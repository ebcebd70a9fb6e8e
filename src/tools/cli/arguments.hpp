#pragma once

#include "api/open/embedder.hpp"
#include "api/session/session.hpp"
#include "base/error.hpp"
#include "inspect/sample_inputs.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/progress_line.hpp"
#include "tools/cli/tensor_files.hpp"

// What several commands do with their arguments.

namespace wootz::cli {

// What is wrong with the command line alone is a wrong call, not a bad input.
template <class Parse>
auto as_usage(const Parse& parse) {
  try {
    return parse();
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

// The one that --entry names, in a module or a program.
template <class Model>
size_t chosen_entry(const Model& model, const Arguments& arguments) {
  try {
    return api::find_entry(model, arguments.entry);
  } catch (const Error& error) {
    fail("{}{}", error.what(), arguments.entry ? "" : " with --entry");
  }
}

// Each is [NAME=]PATH.
std::vector<InputFile> split_names(const std::vector<std::string>& arguments);
// Each is NAME=1,128 or NAME=1x128. Gives, for each of the entry's inputs, the shape that names it.
std::vector<std::optional<wootz::inspect::Extents>> parse_shapes(const runtime::Entry& entry,
                                                                 const std::vector<std::string>& arguments);
void refuse_to_overwrite(const std::string& input, const std::string& output);
// The same for the model and each --input.
void refuse_to_overwrite_inputs(const Arguments& arguments, const std::string& output);

compiler::Options compiler_options(const Arguments& arguments, const ProgressLine& progress);
// Null without --calibration. The arguments must outlive it.
api::ReadSamples calibration_reader(const Arguments& arguments);
// --dimension, and the call that --input and --shape give. The arguments must outlive the result. A command
// that makes up the inputs of its call lets the import do so too.
enum class MissingInputs : uint8_t { refused, made_up };
api::OnnxOptions onnx_options(const Arguments& arguments, MissingInputs missing);
// Says on stderr if any of the model is on the CPU although a GPU was asked for.
void report_placement(const api::LoadedModel& loaded, const ProgressLine& progress);

// Shows the progress of any download.
api::ModelFile open_or_fetch(const std::string& path_or_name,
                             runtime::Loading loading = runtime::Loading::copy);
// MODEL, to be mapped if --map says so. A command opens it once, so that it cannot meet two files.
api::ModelFile open_file(const Arguments& arguments);
api::ModelFile open_language_file(const Arguments& arguments);
// Compiles the model if need be.
api::Session open_session(const api::ModelFile& file, const Arguments& arguments, MissingInputs missing,
                          const ProgressLine& progress);
// Each compiles the model if need be, and loads it on its device.
std::shared_ptr<const runtime::Model> open_model(const api::ModelFile& file, const Arguments& arguments,
                                                 MissingInputs missing);
std::shared_ptr<const runtime::Model> open_language_model(const api::ModelFile& file,
                                                          const api::LoadOptions& options,
                                                          const ProgressLine& progress);
// The same with an engine, as the options of add_engine() ask. It prints the notices.
std::unique_ptr<language::Generator> open_generator(const api::ModelFile& file, const Arguments& arguments,
                                                    std::optional<language::Tokenizer> tokenizer = {});
std::unique_ptr<language::Embedder> open_embedder(const api::ModelFile& file, const Arguments& arguments);

}  // namespace wootz::cli
