#pragma once

#include <functional>
#include <variant>

#include "api/hub/name.hpp"
#include "formats/gguf/metadata.hpp"

// Models from the Hugging Face Hub, by way of its standard cache. Where the hub cannot be asked, the cache
// alone serves. Any thread may call these at any time. See docs/guides/language-models.md.

namespace wootz::hub {

// Told what is under way, at least once a second. It may be null, and may throw to give up.
using Progress = std::function<void(std::string_view activity)>;

// All of a model but its weights: the path of a folder, or the keys of a GGUF file.
using Description = std::variant<std::string, gguf::Metadata>;

// Gives the path of a folder, of an ONNX file, or of a GGUF file, which is the first part if it is split.
// Before the weights of a language model are downloaded, `check` may throw for one that could not be run.
std::string fetch_model(const Name& name, const Progress& progress,
                        const std::function<void(const Description&)>& check);
// Downloads no weights. A folder then has a tokenizer.json.
Description fetch_tokenizer(const Name& name, const Progress& progress);

}  // namespace wootz::hub
