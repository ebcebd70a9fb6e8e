#pragma once

#include <string>
#include <string_view>

namespace wootz::generation {

// The text that a file's bytes hold, as UTF-8 with "\n" for each line ending. A byte-order mark selects
// UTF-8, UTF-16 or UTF-32 and is dropped, and whatever is invalid becomes U+FFFD. Bytes that are not text are
// an error that mentions `name`.
std::string prompt_text(std::string_view bytes, std::string_view name);

// The same for a file or a pipe. "-" is standard input.
std::string read_prompt_file(const std::string& path);

}  // namespace wootz::generation
