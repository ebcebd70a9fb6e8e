#include "language/tokenizer/bert_rules.hpp"

#include "language/tokenizer/unicode.hpp"

namespace wootz::language {

std::vector<TextStep> bert_normalizer(const BertNormalizing& options) {
  std::vector<TextStep> steps;
  if (options.cleans) {
    steps.push_back(replace_matches(Pattern(R"([\x00-\x08\v\f\x0e-\x1f\x7f-\x9f\p{Cf}\p{Co}\ufffd])"), ""));
    steps.push_back(replace_matches(Pattern(R"((?! )\s)"), " "));
  }
  if (options.spaces_han) {
    // The ranges are those of Hugging Face's tokenizers, which leave out U+2B820 to U+2B91F.
    const Pattern han(R"([\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\x{20000}-\x{2a6df}\x{2a700}-\x{2b81f})"
                      R"(\x{2b920}-\x{2ceaf}\x{2f800}-\x{2fa1f}])");
    steps.push_back(rewrite_matches(han, [](std::string_view match, std::string& result) {
      result.append(1, ' ').append(match).append(1, ' ');
    }));
  }
  if (options.strips_accents) {
    steps.push_back(to_normal_form(NormalForm::nfd));
    steps.push_back(replace_matches(Pattern(R"(\p{Mn}+)"), ""));
  }
  if (options.lowercases) steps.emplace_back(lowercased);
  return steps;
}

std::vector<WordStep> bert_pre_tokenizer() {
  return {split_at(Pattern(R"(\s+)"), Delimiters::removed), split_at(Pattern(punctuation_pattern))};
}

}  // namespace wootz::language
