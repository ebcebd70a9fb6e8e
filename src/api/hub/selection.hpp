#pragma once

#include <vector>

#include "api/hub/listing.hpp"

// Which of a repository's files are needed. Pickles and code never are. An Error says what the repository
// lacks, as in "has no ...".

namespace wootz::hub {

using Paths = std::vector<std::string>;

inline constexpr const char* shard_index = "model.safetensors.index.json";

// Whether it is a folder as transformers saves one, with weights in safetensors.
bool has_safetensors_model(const Files& files);
bool has_gguf(const Files& files);
// Says why a repository with neither has no model.
[[noreturn]] void refuse_without_weights(const Files& files);

// The small files of a folder: the tokenizer, chat templates and configurations.
Paths description_files(const Files& files);
// Its safetensors files. `index` is the text of `shard_index`, which matters only if is_sharded().
bool is_sharded(const Files& files);
Paths safetensors_files(const Files& files, std::string_view index);

// The parts of the one GGUF model that has the tag in its name, in order. With no tag, those of the only
// model, or of the usual quantisation.
Paths gguf_parts(const Files& files, std::string_view tag);

// The ONNX file with this path, and then the files of its external data, which are named after it.
Paths onnx_files(const Files& files, const std::string& path);

}  // namespace wootz::hub
