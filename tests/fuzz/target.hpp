#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.hpp"

namespace wootz::fuzz {

// Each file in targets/ defines this. It gives the input to a reader, which may refuse it with an Error.
void read_input(const Bytes& input);

// Ends the process with a finding, unless the condition holds.
void expect(bool condition, std::string_view otherwise);

// On one line, or nothing if the input was read. A refusal must be safe to print, and must not be an internal
// error.
std::optional<std::string> refusal_of(std::string_view input);

}  // namespace wootz::fuzz
