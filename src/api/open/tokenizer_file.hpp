#pragma once

#include "language/tokenizer/tokenizer.hpp"

namespace wootz::api {

// Of a tokenizer.json, a GGUF file or a package made from one, told apart by their content. It reads no
// weights.
language::Tokenizer open_tokenizer(const std::string& path);

}  // namespace wootz::api
