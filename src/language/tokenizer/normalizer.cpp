#include "language/tokenizer/normalizer.hpp"

#include "base/error.hpp"
#include "language/tokenizer/unicode.hpp"
#include "language/tokenizer/vocabulary.hpp"

namespace wootz::language {
namespace {

constexpr std::string_view model_key = "tokenizer.ggml.model";
constexpr std::string_view nfc_key = "tokenizer.ggml.normalizer.nfc";
constexpr std::string_view scheme_key = "tokenizer.ggml.metaspace.prepend_scheme";

bool is_unsupported(const gguf::Metadata& metadata, std::string_view key) {
  if (key == scheme_key) {
    const std::string_view scheme = metadata.text(key);
    return scheme != "never" &&
           (metadata.text(model_key) == "gpt2" || (scheme != "first" && scheme != "always"));
  }
  if (key == "tokenizer.ggml.precompiled_charsmap") return metadata.length(key) > 0;
  return (key == "tokenizer.ggml.remove_extra_whitespaces" ||
          (key.starts_with("tokenizer.ggml.normalizer.") && key != nfc_key)) &&
         metadata.flag(key, false);
}

}  // namespace

Normalizer::Normalizer(const gguf::Metadata& metadata, bool composes)
    : composes_(metadata.flag(nfc_key, composes)), prefix_(prefix_of(metadata)) {}

Normalizer::Prefix Normalizer::prefix_of(const gguf::Metadata& metadata) {
  const std::string_view model = metadata.text(model_key);
  if (model == "gpt2" || !metadata.flag("tokenizer.ggml.add_space_prefix", true)) return Prefix::never;
  const std::string_view scheme = metadata.text(scheme_key, "");
  if (scheme == "first") return Prefix::first;
  if (scheme == "always") return Prefix::always;
  return model == "llama" && scheme != "never" ? Prefix::dummy : Prefix::never;
}

std::string Normalizer::apply(std::string_view stretch, bool starts_text, bool keep_own_space) const {
  std::string text = composes_ ? composed(stretch) : std::string(stretch);
  const bool is_due = prefix_ == Prefix::first ? starts_text : adds_space();
  const bool may_double = prefix_ == Prefix::dummy && !keep_own_space;
  if (is_due && (may_double || !(text.starts_with(' ') || text.starts_with(space_mark)))) text.insert(0, " ");
  return text;
}

void check_normalizer_keys(const gguf::Metadata& metadata) {
  const std::string_view model = metadata.text(model_key, "");
  if (model != "llama" && model != "gpt2" && model != "gemma4") return;
  for (const std::string_view key : metadata.keys_under("tokenizer.ggml."))
    require(!is_unsupported(metadata, key),
            "the key '{}' changes how text becomes tokens, in a way that Wootz does not support",
            escaped(key));
}

}  // namespace wootz::language
