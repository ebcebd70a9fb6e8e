#pragma once

#include <string>
#include <string_view>

namespace wootz::language {

// Throws an Error that gives `name` and the place, if the text is not UTF-8.
void require_utf8(std::string_view text, std::string_view name, size_t first_line = 1);

// The text that a file's bytes hold, as UTF-8 with "\n" for each line ending. A byte-order mark selects
// UTF-8, UTF-16 or UTF-32 and is dropped. Bytes that are invalid, or are not text, are an error as above.
std::string prompt_text(std::string_view bytes, std::string_view name, size_t first_line = 1);

// The same for a file or a pipe. "-" is standard input.
std::string read_prompt_file(const std::string& path);

}  // namespace wootz::language
