#include "language/engine/reading.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "language/chat/reply_message.hpp"

namespace wootz::language {

void read_parts(std::span<Generation> generations, const std::function<void(const Reply& part)>& on_part,
                const Poll& poll) {
  // Enough to fill every step. The engine looks at all that it has been given in each one.
  constexpr size_t most_started = 1024;
  size_t started = 0;
  int64_t first = 0;
  for (size_t i = 0; i < generations.size(); ++i) {
    while (started < std::min(generations.size(), i + most_started)) generations[started++].start();
    Generation& generation = generations[i];
    while (std::optional<Reply> part = generation.next(poll)) {
      // A part that came while the last was being taken has met no poll.
      if (poll) poll();
      part->choice += first;
      on_part(*part);
    }
    first += static_cast<int64_t>(generation.choices());
  }
}

Ending read_text(Generation generation, const std::function<void(const std::string& text)>& on_text,
                 const Poll& poll) {
  require(generation.choices() == 1,
          "n is {}, but a callback for text takes one reply; use the call that gives replies",
          generation.choices());
  Reply whole;
  while (const std::optional<Reply> part = generation.next(poll)) {
    whole += *part;
    const std::string text = part->text + (part->ending ? tool_call_lines(whole) : "");
    if (text.empty()) continue;
    if (poll) poll();
    on_text(text);
  }
  return whole.ending.value_or(Ending::cancelled);
}

}  // namespace wootz::language
