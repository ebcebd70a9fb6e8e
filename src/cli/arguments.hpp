#pragma once

#include "api/session.hpp"
#include "api/tensor_files.hpp"
#include "cli/commands.hpp"
#include "inspect/sample_inputs.hpp"

// What several commands do with their arguments.

namespace wootz::cli {

// Each is [NAME=]PATH.
std::vector<api::InputFile> split_names(const std::vector<std::string>& arguments);
// Each is NAME=1,128 or NAME=1x128. Gives, for each of the entry's inputs, the shape that names it.
std::vector<std::optional<wootz::inspect::Extents>> parse_shapes(const runtime::Entry& entry,
                                                                 const std::vector<std::string>& arguments);
void refuse_to_overwrite(const std::string& input, const std::string& output);
api::CacheOptions cache_options(const Arguments& arguments);
// Compiles it if need be, with a line of progress.
api::Session open_model(const std::string& path);

}  // namespace wootz::cli
