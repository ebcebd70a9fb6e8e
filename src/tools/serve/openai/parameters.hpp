#pragma once

#include "language/tokenizer/tokenizer.hpp"
#include "tools/serve/openai/fields.hpp"
#include "wootz/generate_options.hpp"

// The parameters that endpoints share.

namespace wootz::serve {

// Chat completions write {"type": "function", "function": {"name": ...}}, where responses write
// {"type": "function", "name": ...}.
enum class Nesting : uint8_t { nested, flat };

// With stop strings, `regex` and `grammar`.
void read_sampling(Fields& body, const language::Tokenizer& tokenizer, GenerateOptions& options);
void read_format(const Field& format, Nesting nesting, GenerateOptions& options);
void read_tools(Fields& body, Nesting nesting, GenerateOptions& options);
// After read_tools(), since tools may choose another template.
void read_template_options(Fields& body, const std::optional<Field>& reasoning_effort,
                           const language::Tokenizer& tokenizer, GenerateOptions& options);

}  // namespace wootz::serve
