#pragma once

#include <functional>
#include <memory>
#include <string_view>

struct pcre2_real_code_8;

namespace wootz::language {

// Splits text into the words that byte-level merges stay within.
class PreTokenizer {
 public:
  // Takes the value of tokenizer.ggml.pre.
  explicit PreTokenizer(std::string_view name);

  // The text must be valid UTF-8.
  void split(std::string_view text, const std::function<void(std::string_view)>& take_word) const;
  // Whether a word that is a token is taken as it is, whatever the merges would make of it.
  bool prefers_whole_words() const;
  bool adds_bos_by_default() const;
  bool composes_by_default() const;

 private:
  struct Family;
  static const Family& family_named(std::string_view name);

  const Family* family_;
  std::shared_ptr<pcre2_real_code_8> pattern_;
};

}  // namespace wootz::language
