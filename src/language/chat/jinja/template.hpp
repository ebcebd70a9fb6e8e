#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "language/chat/jinja/limits.hpp"
#include "language/chat/jinja/value.hpp"

namespace wootz::jinja {

struct Program;

struct RenderOptions {
  // The time that `strftime_now` formats, in the local time zone. By default, the time of the call.
  std::optional<std::chrono::system_clock::time_point> now;
  // Larger variables add to the steps that are allowed.
  uint64_t steps = limits::template_steps;
  size_t memory_bytes = limits::template_memory_bytes;
};

struct Rendering {
  struct Span {
    size_t begin;
    size_t end;
    Origin origin;
  };

  std::string text;
  // They cover the text in order. None is empty, and neighbours differ in origin.
  std::vector<Span> spans;
  uint64_t steps = 0;
};

// A Jinja template, in the environment that `transformers` gives a chat template. docs/reference/text.md
// describes the language. Copies share the parsed form, and any number of threads may render at once.
class Template {
 public:
  // Throws an Error that starts with the line, as in "line 3: ...".
  explicit Template(std::string_view source);

  // The keys of `variables` are their names. An Error starts with the line here too, and for
  // `raise_exception` goes on with the template's own message.
  Rendering render(const Dict& variables, const RenderOptions& options = {}) const;

 private:
  std::shared_ptr<const Program> program_;
};

}  // namespace wootz::jinja
