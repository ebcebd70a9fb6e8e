#pragma once

#include <memory>

#include "language/reply/layout.hpp"

namespace wootz::language {

// Turns the arguments of one call into JSON as they come.
class ArgumentReader {
 public:
  enum class Status : uint8_t { open, closed, malformed };

  virtual ~ArgumentReader() = default;
  // Takes from `input` all that can be decided, and adds its JSON. Past the arguments it takes nothing.
  virtual Status read(std::string_view& input, std::string& json) = 0;
  // Adds what it has taken and not yet given, once the arguments have broken off.
  virtual void flush(std::string&) {}
};

// Borrows the format and the tool.
std::unique_ptr<ArgumentReader> argument_reader(const CallFormat& format, const Tool& tool);

}  // namespace wootz::language
