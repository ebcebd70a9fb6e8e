#include "language/chat/jinja/arguments.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "language/chat/jinja/comparison.hpp"
#include "language/chat/jinja/printing.hpp"

namespace wootz::jinja {

bool Argument::is_true() const { return value_ && jinja::is_true(*value_); }

std::optional<Text> Argument::text_if_set() const {
  return is_set() ? std::optional(value_->text()) : std::nullopt;
}

void Arguments::expect_no_keywords() const { require(keywords.empty(), "`{}` takes no keywords", callee); }

int Arguments::nesting() const { return std::max(positional.nesting(), keywords.nesting()) - 1; }

void Arguments::bind(std::span<const std::string_view> names, std::span<Argument> bound) const {
  require(positional.size() <= names.size(), "`{}` takes at most {} arguments, but got {}", callee,
          names.size(), positional.size());
  const auto bare = [](std::string_view name) { return name.substr(0, name.find('?')); };
  for (size_t i = 0; i < positional.size(); ++i) bound[i] = Argument(&positional[i]);
  for (const auto& [key, value] : keywords) {
    size_t i = 0;
    while (i < names.size() && bare(names[i]) != key.text().bytes()) ++i;
    if (i == names.size()) fail("`{}` has no parameter `{}`", callee, excerpt(key.text().bytes()));
    require(!bound[i], "`{}` got two values for `{}`", callee, bare(names[i]));
    bound[i] = Argument(&value);
  }
  for (size_t i = 0; i < names.size(); ++i) {
    require(bound[i] || names[i].ends_with('?'), "`{}` needs the argument `{}`", callee, names[i]);
  }
}

Value Builtin::operator()(const Value& subject, Arguments& arguments) const {
  require(function, "`{}` is not supported", name);
  spend(2);
  arguments.callee = name;
  return function(subject, arguments);
}

const Builtin* find_builtin(std::span<const Builtin> table, std::string_view name) {
  for (const Builtin& builtin : table) {
    if (builtin.name == name) return &builtin;
  }
  return nullptr;
}

}  // namespace wootz::jinja
