#include "language/tokenizer/normalizer.hpp"

#include "language/tokenizer/limits.hpp"
#include "language/tokenizer/spelling.hpp"

namespace wootz::language {

std::string Normalizer::apply(std::string_view stretch, bool starts_text, bool keep_own_space) const {
  std::string text(stretch);
  for (const TextStep& step : steps) {
    text = step(text);
    limits::require_modest_growth(stretch.size(), text.size());
  }
  const bool is_due = !text.empty() && (prefix == Prefix::first ? starts_text : prefix != Prefix::never);
  const bool may_double = prefix == Prefix::dummy && !keep_own_space;
  if (is_due && (may_double || !(text.starts_with(' ') || text.starts_with(space_mark)))) text.insert(0, " ");
  return text;
}

TextStep to_normal_form(NormalForm form) {
  return [form](std::string_view text) { return in_normal_form(text, form); };
}

TextStep rewrite_matches(const Pattern& pattern, std::function<void(std::string_view, std::string&)> append) {
  return [pattern, append = std::move(append)](std::string_view text) {
    std::string result;
    size_t done = 0;
    Pattern::Search(pattern).each_match(text, [&](size_t begin, size_t end) {
      append(text.substr(begin, end - begin), result.append(text, done, begin - done));
      done = end;
    });
    result.append(text, done);
    return result;
  };
}

TextStep replace_matches(const Pattern& pattern, std::string_view replacement) {
  return rewrite_matches(pattern, [replacement = std::string(replacement)](
                                      std::string_view, std::string& result) { result += replacement; });
}

}  // namespace wootz::language
