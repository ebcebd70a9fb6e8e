#pragma once

#include <memory>

#include "formats/gguf/metadata.hpp"

namespace wootz::language {

struct Pipeline;

// The tokenizer that the keys under tokenizer.ggml describe.
std::shared_ptr<const Pipeline> gguf_pipeline(const gguf::Metadata& metadata);

// Throws an Error that names a key by which a supported tokenizer would change text in a way that Wootz does
// not. It is for GGUF files: a package is never refused for its keys.
void check_normalizer_keys(const gguf::Metadata& metadata);

// Throws Error for an early file whose tokenizer has to guess how its model splits words.
void require_named_pre_tokenizer(const gguf::Metadata& metadata);

}  // namespace wootz::language
