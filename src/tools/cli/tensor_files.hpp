#pragma once

#include <optional>

#include "base/array.hpp"
#include "runtime/program.hpp"

// The inputs and results of a call, as NumPy's files.

namespace wootz::cli {

// Throws Error, listing the inputs, when there is none of that name.
size_t find_input(const runtime::Entry& entry, std::string_view name);

struct InputFile {
  // Empty: the first input that no other file is for, or for a .npz file, those that its arrays name.
  std::string name;
  std::string path;  // Of a .npy or .npz file.
};

// One element for each input of the entry point, empty where no file was given.
// Each has its input's dtype: see converted().
std::vector<std::optional<Array>> read_inputs(const runtime::Entry& entry,
                                              const std::vector<InputFile>& files);
// Throws Error, naming the missing ones, unless every input is there.
std::vector<Array> all_inputs(const runtime::Entry& entry, const std::vector<std::optional<Array>>& inputs,
                              std::string_view remedy = "use -i NAME=FILE.npy");

// Where the results of a call go: FOLDER/NAME.npy for each output, then for each input that it writes to.
// Names come from the model, so they are cut down to harmless characters and made distinct.
std::vector<std::string> result_paths(const runtime::Entry& entry, const std::string& folder);

}  // namespace wootz::cli
