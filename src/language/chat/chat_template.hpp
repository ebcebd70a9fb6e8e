#pragma once

#include "language/chat/jinja/template.hpp"
#include "language/chat/messages.hpp"
#include "language/tokenizer/tokenizer.hpp"

namespace wootz::language {

// The source of the template that these options choose. Throws Error if the file has no such template.
std::string_view template_source(const Tokenizer& tokenizer, const TemplateOptions& options);

// One of a file's chat templates, with all that it is given but the messages.
class ChatTemplate {
 public:
  // Throws Error if the file has no such template, if it does not parse, or if an option is wrong.
  ChatTemplate(const Tokenizer& tokenizer, const TemplateOptions& options);

  // Whether the word stands anywhere in the source, as the name of each variable that it reads does.
  bool mentions(std::string_view word) const;
  void set(std::string_view variable, jinja::Value value) { variables_.set(variable, std::move(value)); }

  // The text that `transformers` renders. Only the template's own text, the special tokens that it is given
  // and the standard roles are trusted.
  jinja::Rendering render(const Messages& messages) const;

 private:
  jinja::Rendering run(const Messages& messages) const;
  jinja::Rendering run_into_last(Messages messages) const;

  jinja::Dict variables_;
  std::string source_;
  jinja::Template template_;
  bool continues_;
  std::string continued_field_;
};

}  // namespace wootz::language
