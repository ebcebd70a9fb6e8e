#pragma once

#include <functional>
#include <memory>
#include <string_view>

struct pcre2_real_code_8;
struct pcre2_real_match_data_8;
struct pcre2_real_match_context_8;

namespace wootz::language {

// The members of a class for the characters of a word, as Unicode defines them.
inline constexpr std::string_view word_characters = R"(\w\u200c\u200d)";

// A regular expression as Hugging Face's tokenizers write them. Copies share the compiled form.
class Pattern {
 public:
  explicit Pattern(std::string_view pattern);

  // The memory for searching, which one thread keeps from text to text. It borrows the Pattern.
  class Search {
   public:
    explicit Search(const Pattern& pattern);
    // The matches in valid UTF-8, in order. They may be empty.
    void each_match(std::string_view text, const std::function<void(size_t begin, size_t end)>& take);

   private:
    const pcre2_real_code_8* code_;
    std::shared_ptr<pcre2_real_match_data_8> match_;
    std::shared_ptr<pcre2_real_match_context_8> limits_;
  };

 private:
  std::shared_ptr<pcre2_real_code_8> code_;
};

}  // namespace wootz::language
