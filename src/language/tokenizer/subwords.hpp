#pragma once

#include <memory>

#include "language/tokenizer/merging.hpp"
#include "language/tokenizer/pre_tokenizer.hpp"
#include "language/tokenizer/prefix_index.hpp"
#include "language/tokenizer/vocabulary.hpp"

namespace wootz::language {

// How one kind of tokenizer turns a word into tokens. Each borrows its vocabulary.
class Subwords {
 public:
  virtual ~Subwords() = default;

  // A function that appends the tokens of each word. They depend on that word alone. It keeps its memory from
  // word to word.
  virtual TakeWord encoder(std::vector<Token>& tokens) const = 0;
};

// What stands for a piece that has no token: its bytes if they all have tokens, and otherwise `unknown`.
struct Fallback {
  std::optional<Token> unknown;
  bool fuses_unknown = true;  // Whether neighbours in a word share one.

  // Appends the token of the piece, or what stands for it. `tokens` had `word_start` before this word.
  void append(const Vocabulary& vocabulary, std::string_view piece, size_t word_start,
              std::vector<Token>& tokens) const;
};

// Those that start with the mark, without it.
PrefixIndex ordinary_tokens(const Vocabulary& vocabulary, std::string_view mark);

struct BpeOptions {
  // Which words are taken as they are if they are tokens, whatever the merges would make of them.
  enum class WholeWords : uint8_t { none, newlines, all };

  WholeWords whole_words = WholeWords::none;
  // Without one, a character that has no token is dropped before merging.
  std::optional<Fallback> fallback;
  std::string word_suffix;  // Part of the spelling of a word's last character, as CLIP's </w> is.
};

// Merges characters by rank: GPT-2, Llama 3, Qwen, Gemma 4.
std::unique_ptr<Subwords> ranked_bpe(const Vocabulary& vocabulary, MergeList merges,
                                     const BpeOptions& options);
// Merges characters by the score of the result: Llama 2, Mistral, Gemma 3.
std::unique_ptr<Subwords> scored_bpe(const Vocabulary& vocabulary, const std::vector<double>& scores,
                                     const Fallback& fallback);

// Takes the pieces whose scores have the highest sum: T5, XLM-RoBERTa. There is a score for each token.
std::unique_ptr<Subwords> unigram(const Vocabulary& vocabulary, std::vector<double> scores,
                                  const Fallback& fallback);

struct WordPieceOptions {
  // What the token of a word's first piece starts with, and that of a later piece.
  std::string_view first_mark;
  std::string_view later_mark;
  // Stands for a whole word that cannot be spelled or is too long.
  std::optional<Token> unknown;
  int64_t most_characters = 100;
};

// Takes the longest piece each time: BERT.
std::unique_ptr<Subwords> wordpiece(const Vocabulary& vocabulary, const WordPieceOptions& options);

}  // namespace wootz::language
