#include "api/open/text_model.hpp"

#include "api/open/embedder.hpp"
#include "api/open/language_model.hpp"

namespace wootz::api {

LoadedTextModel open_text_model(const std::string& path, const GeneratorOptions& options,
                                const Progress& progress) {
  const ModelFile file = open_language_model(path, options.loading.loading(), progress);
  if (is_embedder(file)) {
    auto [embedder, loaded] = open_embedder(file, options, progress);
    return {{.embedder = std::move(embedder), .device = device_name(*loaded.model)}, loaded};
  }
  auto [generator, setup, loaded, notices] = open_generator(file, options, progress);
  return {{.generator = std::move(generator), .device = device_name(*loaded.model)}, loaded, setup, notices};
}

}  // namespace wootz::api
