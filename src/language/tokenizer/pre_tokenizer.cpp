#include "language/tokenizer/pre_tokenizer.hpp"

#include "base/error.hpp"
#include "language/tokenizer/spelling.hpp"

namespace wootz::language {
namespace {

// Whether there is a cut between two stretches, each of which is a delimiter or not.
bool cuts_between(Delimiters delimiters, bool left, bool right) {
  switch (delimiters) {
    case Delimiters::isolated:
    case Delimiters::removed: return true;
    case Delimiters::merged_with_previous: return left || !right;
    case Delimiters::merged_with_next: return !left || right;
    case Delimiters::contiguous: return left != right;
  }
  unreachable();
}

struct Splitter {
  Pattern::Search search;
  Delimiters delimiters;
  bool inverts;
  TakeWord next;

  void operator()(std::string_view word, bool starts_text) {
    size_t start = 0;  // Of the piece that is not yet handed on.
    size_t done = 0;
    bool in_delimiter = false;
    const auto cut = [&] {
      if (start < done && !(in_delimiter && delimiters == Delimiters::removed))
        next(word.substr(start, done - start), starts_text && start == 0);
      start = done;
    };
    const auto extend = [&](size_t end, bool is_match) {
      if (cuts_between(delimiters, in_delimiter, is_match != inverts)) cut();
      in_delimiter = is_match != inverts;
      done = end;
    };
    search.each_match(word, [&](size_t begin, size_t end) {
      if (begin > done) extend(begin, false);
      extend(end, true);
    });
    if (done < word.size()) extend(word.size(), false);
    cut();
  }
};

}  // namespace

TakeWord PreTokenizer::feeding(TakeWord last) const {
  for (size_t step = steps.size(); step > 0; --step) last = steps[step - 1](std::move(last));
  return last;
}

WordStep split_at(const Pattern& pattern, Delimiters delimiters, bool inverts) {
  return
      [=](TakeWord next) { return Splitter{Pattern::Search(pattern), delimiters, inverts, std::move(next)}; };
}

WordStep spell_bytes() {
  return [](TakeWord next) {
    return
        [next = std::move(next), spelled = std::string()](std::string_view word, bool starts_text) mutable {
          spelled.clear();
          append_byte_letters(spelled, word);
          next(spelled, starts_text);
        };
  };
}

WordStep spell_spaces_as(std::string_view mark) {
  return [mark = std::string(mark)](TakeWord next) {
    return [next = std::move(next), &mark](std::string_view word, bool starts_text) {
      next(replace_all(word, " ", mark), starts_text);
    };
  };
}

WordStep start_words_with(std::string_view mark, bool only_first) {
  return [mark = std::string(mark), only_first](TakeWord next) {
    return [next = std::move(next), &mark, only_first](std::string_view word, bool starts_text) {
      if (word.starts_with(mark) || (only_first && !starts_text)) return next(word, starts_text);
      next(std::string(mark).append(word), starts_text);
    };
  };
}

}  // namespace wootz::language
