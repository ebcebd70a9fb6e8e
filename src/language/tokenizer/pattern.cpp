#include "language/tokenizer/pattern.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "language/tokenizer/pattern_syntax.hpp"
#include "language/tokenizer/unicode.hpp"

namespace wootz::language {
namespace {

// Real patterns step back over a run a few times at most. One that takes more has run away.
constexpr size_t free_steps = 100'000;
constexpr size_t steps_per_byte = 64;
constexpr uint32_t backtracking_kib = 256 << 10;

std::shared_ptr<pcre2_code> compile(std::string_view pattern, int& error) {
  size_t offset = 0;
  return {pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern.data()), pattern.size(),
                        PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C, &error, &offset,
                        nullptr),
          pcre2_code_free};
}

std::string message_of(int error) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(error, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

}  // namespace

Pattern::Pattern(std::string_view pattern) {
  int error = 0;
  const auto compiles = [&](std::string_view part) { return compile(part, error) != nullptr; };
  code_ = compile("(*LF)" + pcre2_syntax(pattern, compiles), error);
  if (!code_) fail("the pattern '{}' is not valid: {}", escaped(pattern.substr(0, 200)), message_of(error));
  // Where executable memory is forbidden this fails, and PCRE2 interprets the pattern.
  pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);
}

Pattern::Search::Search(const Pattern& pattern)
    : code_(pattern.code_.get()),
      match_(pcre2_match_data_create(1, nullptr), pcre2_match_data_free),
      limits_(pcre2_match_context_create(nullptr), pcre2_match_context_free) {
  if (!match_ || !limits_) throw std::bad_alloc();
  pcre2_set_heap_limit(limits_.get(), backtracking_kib);
}

void Pattern::Search::each_match(std::string_view text, const std::function<void(size_t, size_t)>& take) {
  if (text.empty()) return;
  pcre2_set_match_limit(limits_.get(),
                        std::min<size_t>(UINT32_MAX, free_steps + steps_per_byte * text.size()));
  const size_t* found = pcre2_get_ovector_pointer(match_.get());
  const auto search = [&](size_t start, uint32_t options) {
    return pcre2_match(code_, reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), start,
                       PCRE2_NO_UTF_CHECK | options, match_.get(), limits_.get());
  };
  for (size_t start = 0, last_end = SIZE_MAX; last_end != text.size();) {
    int status = search(start, 0);
    if (status == PCRE2_ERROR_JIT_STACKLIMIT) status = search(start, PCRE2_NO_JIT);
    if (status == PCRE2_ERROR_NOMATCH) return;
    if (status < 0) fail("the tokenizer's pattern cannot search this text: {}", message_of(status));
    if (found[1] == last_end) {  // An empty match does not count where another has just ended.
      start += first_character(text.substr(start)).size;
      continue;
    }
    start = last_end = found[1];
    take(found[0], found[1]);
  }
}

}  // namespace wootz::language
