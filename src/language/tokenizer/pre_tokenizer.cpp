#include "language/tokenizer/pre_tokenizer.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/error.hpp"
#include "base/split.hpp"

namespace wootz::language {

struct PreTokenizer::Family {
  std::string_view names;
  // {0} is white space, for use in a class: PCRE2's own \s includes U+180E, which Unicode's does not.
  std::string_view pattern;
  bool whole_words = false;
  bool bos = false;
  bool composes = false;
};

const PreTokenizer::Family& PreTokenizer::family_named(std::string_view name) {
  static constexpr Family families[] = {
      {.names = "gpt-2 phi-2",
       .pattern = R"('(?:[stmd]|re|ve|ll)| ?\pL+| ?\pN+| ?[^{0}\pL\pN]+|[{0}]+(?![^{0}])|[{0}]+)"},
      {.names = "llama-bpe llama3 llama-v3",
       .pattern = R"('(?i:[stmd]|re|ve|ll)|[^\r\n\pL\pN]?\pL+|\pN\pN?\pN?| ?[^{0}\pL\pN]+[\r\n]*|)"
                  R"([{0}]*[\r\n]|[{0}]+(?![^{0}])|[{0}]+)",
       .whole_words = true,
       .bos = true},
      // Digits are cut out first, so to the GPT-2 pattern a digit looks like the end of the text.
      {.names = "smollm starcoder refact",
       .pattern = R"('(?:[stmd]|re|ve|ll)| ?\pL+|\pN| ?[^{0}\pL\pN]+|[{0}]+(?![^{0}\pN])|[{0}]+)"},
      {.names = "qwen2 deepseek-r1-qwen",
       .pattern = R"('(?i:[stmd]|re|ve|ll)|[^\r\n\pL\pN]?\pL+|\pN| ?[^{0}\pL\pN]+[\r\n]*|)"
                  R"([{0}]*[\r\n]|[{0}]+(?![^{0}])|[{0}]+)",
       .composes = true},
  };
  std::string supported;
  for (const Family& family : families) {
    for (const std::string_view alias : split_words(family.names)) {
      if (alias == name) return family;
      supported.append(supported.empty() ? "" : ", ").append(alias);
    }
  }
  require(!name.empty(),
          "the file does not name its pre-tokenizer (tokenizer.ggml.pre); convert the model again. Wootz "
          "supports {}",
          supported);
  fail("the pre-tokenizer '{}' is not supported; Wootz supports {}", escaped(name), supported);
}

PreTokenizer::PreTokenizer(std::string_view name) : family_(&family_named(name)) {
  const std::string pattern = fmt::format(fmt::runtime(family_->pattern), R"(\t-\r\x85\pZ)");
  int error = 0;
  size_t offset = 0;
  pattern_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern.data()), pattern.size(),
                               PCRE2_UTF | PCRE2_UCP | PCRE2_ANCHORED, &error, &offset, nullptr),
                 pcre2_code_free);
  invariant(pattern_ != nullptr, "PCRE2 compiles the pre-tokenizer's pattern");
  // Where executable memory is forbidden this fails, and PCRE2 interprets the pattern.
  pcre2_jit_compile(pattern_.get(), PCRE2_JIT_COMPLETE);
}

bool PreTokenizer::prefers_whole_words() const { return family_->whole_words; }

bool PreTokenizer::adds_bos_by_default() const { return family_->bos; }

bool PreTokenizer::composes_by_default() const { return family_->composes; }

void PreTokenizer::split(std::string_view text,
                         const std::function<void(std::string_view)>& take_word) const {
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  const std::unique_ptr<pcre2_match_context, decltype(&pcre2_match_context_free)> limits(
      pcre2_match_context_create(nullptr), pcre2_match_context_free);
  if (!match || !limits) throw std::bad_alloc();
  // The patterns step back over a run once at most, but the default limit would refuse a very long run.
  pcre2_set_match_limit(limits.get(), UINT32_MAX);

  for (size_t start = 0; start < text.size();) {
    const int status = pcre2_match(pattern_.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(),
                                   start, PCRE2_NO_UTF_CHECK, match.get(), limits.get());
    require(status > 0, "cannot split the text into words at byte {} (PCRE2 error {})", start, status);
    const size_t end = pcre2_get_ovector_pointer(match.get())[1];
    take_word(text.substr(start, end - start));
    start = end;
  }
}

}  // namespace wootz::language
