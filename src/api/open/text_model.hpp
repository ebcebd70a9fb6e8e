#pragma once

#include "api/open/generator.hpp"
#include "language/model/text_model.hpp"

namespace wootz::api {

// The members after the first are those of a LoadedGenerator. An embedder has no setup and no notices.
struct LoadedTextModel {
  language::TextModel model;
  LoadedModel loaded;
  language::GeneratorSetup setup = {};
  std::vector<std::string> notices = {};
};

// Opens a generator, an embedder or a reranker, whichever the file holds. It takes a hub name too.
LoadedTextModel open_text_model(const std::string& path, const GeneratorOptions& options,
                                const Progress& progress);

}  // namespace wootz::api
