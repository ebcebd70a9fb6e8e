#include "api/open/generator.hpp"

#include <algorithm>

#include "api/open/language_model.hpp"
#include "language/engine/attachments.hpp"
#include "language/engine/draft.hpp"
#include "language/engine/notices.hpp"
#include "language/sampling/sampling_defaults.hpp"

namespace wootz::api {
namespace {

// A package keeps the cache that it was compiled with.
std::unique_ptr<language::Decoder> load_draft(ModelFile file, const LoadOptions& options,
                                              const language::Decoder& main, const Progress& progress) {
  CacheOptions cache;
  if (file.format == ModelFile::Format::gguf) {
    cache = {static_cast<int64_t>(main.limits().context), options.cache.dtype, options.cache.tokens};
  } else {
    file.loading = options.loading();
  }
  return language::make_draft_decoder(load_language_model(file, {.cache = cache}, progress).model, main,
                                      options.cache.tokens);
}

}  // namespace

LoadedGenerator open_generator(const ModelFile& file, const GeneratorOptions& options,
                               const Progress& progress, std::optional<language::Tokenizer> tokenizer) {
  const LoadOptions& loading = options.loading;
  // A wrong draft model is found before the wait for the weights.
  std::optional<ModelFile> draft_file;
  if (options.draft) {
    language::require_device_for_draft(loading.device);
    draft_file = open_language_model(*options.draft);
    language::require_same_tokens(read_metadata(file), read_metadata(*draft_file));
  }

  LoadedGenerator result = {.loaded = load_language_model(file, loading, progress)};
  gguf::Metadata metadata = language::metadata_of(result.loaded.model->program());
  result.notices = {language::context_notice(metadata, loading.cache.context),
                    language::SamplingDefaults(metadata).notice()};
  std::erase(result.notices, "");
  std::unique_ptr decoder =
      language::make_decoder(result.loaded.model, loading.cache.context, loading.cache.tokens);
  std::unique_ptr draft = draft_file ? load_draft(*draft_file, loading, *decoder, progress) : nullptr;
  result.generator = std::make_unique<language::Generator>(
      std::move(metadata), std::move(decoder), options.engine, std::move(draft), std::move(tokenizer));
  return result;
}

}  // namespace wootz::api
