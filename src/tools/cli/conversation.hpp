#pragma once

#include "language/engine/generator.hpp"
#include "tools/cli/commands.hpp"

namespace wootz::cli {

// Answers each line of standard input, after these messages, until the input ends.
void converse(language::Generator& generator, language::Messages messages, const GenerateOptions& options,
              const Arguments& arguments);

}  // namespace wootz::cli
