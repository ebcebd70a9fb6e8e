#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace wootz::language {

// Rewrites a pattern of Oniguruma, the engine of Hugging Face's tokenizers, to mean the same in PCRE2. Throws
// an Error that names what cannot be rewritten. `compiles` tells whether this PCRE2 takes a pattern.
std::string pcre2_syntax(std::string_view pattern, const std::function<bool(std::string_view)>& compiles);

}  // namespace wootz::language
