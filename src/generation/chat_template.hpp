#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace wootz::generation {

// What can be told of a Jinja chat template by reading it. It is never run.
class ChatTemplate {
 public:
  explicit ChatTemplate(std::string_view source);

  // Looks in a plain form of the source: no comments, escapes resolved, strings in single quotes, and in code
  // a space only between two words.
  bool mentions(std::string_view text) const { return plain_.find(text) != std::string::npos; }
  // The strings that have sentences, but for those of errors, macros and branches for tools.
  const std::vector<std::string>& prose() const { return prose_; }

 private:
  std::string plain_;
  std::vector<std::string> prose_;
};

}  // namespace wootz::generation
