#include "api/open/generator.hpp"

#include <algorithm>

#include "api/open/language_model.hpp"
#include "base/error.hpp"
#include "language/engine/attachments.hpp"
#include "language/engine/notices.hpp"
#include "language/sampling/sampling_defaults.hpp"

namespace wootz::api {
namespace {

// A package keeps the cache that it was compiled with. The limits on the GPU are meant for the model alone.
std::unique_ptr<language::Decoder> load_draft(const ModelFile& file, LoadOptions options, size_t context,
                                              const Progress& progress) {
  options.cache.context = static_cast<int64_t>(context);
  if (file.format != ModelFile::Format::gguf) options.cache = {};
  options.device.gpu_bytes.reset();
  options.device.gpu_layers.reset();
  return language::make_decoder(load_language_model(file, options, progress).model);
}

}  // namespace

LoadedGenerator open_generator(const ModelFile& file, const GeneratorOptions& options,
                               const Progress& progress, std::optional<language::Tokenizer> tokenizer) {
  const LoadOptions& loading = options.loading;
  // A wrong draft model is found before the wait for the weights.
  std::optional<ModelFile> draft_file;
  if (options.draft) {
    require(options.engine.speculate,
            "a draft model is for speculation, which is off; leave out one of the two");
    draft_file = open_language_model(*options.draft, loading.loading());
    language::require_same_tokens(read_metadata(file), read_metadata(*draft_file));
  }

  LoadedGenerator result = {.loaded = load_language_model(file, loading, progress)};
  gguf::Metadata metadata = language::metadata_of(result.loaded.model->program());
  result.notices = {language::context_notice(metadata, loading.cache.context),
                    language::SamplingDefaults(metadata).notice()};
  std::erase(result.notices, "");
  std::unique_ptr decoder =
      language::make_decoder(result.loaded.model, loading.cache.context, loading.cache.tokens);
  std::unique_ptr draft =
      draft_file ? load_draft(*draft_file, loading, decoder->limits().context, progress) : nullptr;
  result.generator = std::make_unique<language::Generator>(
      std::move(metadata), std::move(decoder), options.engine, std::move(draft), std::move(tokenizer));
  return result;
}

}  // namespace wootz::api
