#pragma once

#include <random>

#include "base/error.hpp"
#include "language/engine/engine.hpp"
#include "language/engine/page_cache.hpp"
#include "language/vocabulary_file.hpp"

namespace wootz::test {

// A model whose logits depend on every token that its layers see. It reads them back from real pages, so a
// page that is shared, copied or evicted wrongly changes its text.
class ToyDecoder : public language::Decoder {
 public:
  using Token = language::Token;
  using PageCache = language::PageCache;
  static constexpr size_t vocabulary = 259, page_tokens = 4;
  static constexpr Token end_token = 2, first_letter = VocabularyFile::byte_token('a'), letters = 4;
  static constexpr Token poison = VocabularyFile::byte_token('!');  // A step with it fails.

  struct Shape {
    size_t context = 200;
    size_t pages = 1000;
    size_t step_tokens = 16;
    std::vector<size_t> windows = {0};
  };

  explicit ToyDecoder(const Shape& shape)
      : Decoder({shape.context, vocabulary, shape.step_tokens, true}),
        windows_(shape.windows),
        pools_(windows_.size(), std::vector<Token>(shape.pages * page_tokens)),
        cache_(sizes_of(shape), [this](size_t pool, PageCache::Page from, PageCache::Page to) {
          std::copy_n(&pools_[pool].at(from * page_tokens), page_tokens, &pools_[pool].at(to * page_tokens));
        }) {}

  // `read` gives the token that a kind of layer has at a position. Mostly the letters come in turn, so that
  // there is something to guess.
  static void compute(std::span<const size_t> windows, size_t length,
                      const std::function<Token(size_t, size_t)>& read, std::span<float> logits) {
    uint64_t state = length;
    for (size_t pool = 0; pool < windows.size(); ++pool) {
      for (size_t at = windows[pool] == 0 ? 0 : length - std::min(length, windows[pool]); at < length; ++at)
        state = state * 6364136223846793005 + read(pool, at);
    }
    std::minstd_rand random(state >> 20);
    std::ranges::fill(logits, -30);
    for (Token letter = 0; letter < letters; ++letter)
      logits[first_letter + letter] = static_cast<float>(random() % 1000) / 400;
    logits[first_letter + (read(0, length - 1) + 1) % letters] += 2;
    logits[end_token] = random() % 50 == 0 ? 9 : -30;
  }

  const PageCache& cache() const { return cache_; }
  Sequence* open(std::span<const Token> tokens, size_t reusable) override {
    return cache_.open(tokens, reusable);
  }
  void close(Sequence& sequence) override { cache_.close(paged(sequence)); }
  bool reserve(Sequence& sequence, size_t count) override { return cache_.reserve(paged(sequence), count); }
  void rewind(Sequence& sequence, size_t length) override { cache_.rewind(paged(sequence), length); }
  void keep_checkpoint(Sequence& sequence, size_t length) override {
    cache_.keep_checkpoint(paged(sequence), length);
  }
  void keep_until_full() override { cache_.keep_until_full(); }
  Occupancy occupancy() const override { return cache_.occupancy(); }

  void step(std::span<const Chunk> chunks, std::span<float> logits, const language::Poll& poll) override {
    size_t rows = 0;
    for (const Chunk& chunk : chunks) {
      for (size_t i = 0; i < chunk.tokens.size() * pools_.size(); ++i)
        slot(chunk, i % pools_.size(), chunk.sequence->tokens.size() + i / pools_.size()) =
            chunk.tokens[i / pools_.size()];
      rows += chunk.tokens.size();
      require(std::ranges::count(chunk.tokens, poison) == 0, "poisoned");
    }
    invariant(rows <= limits().step_tokens, "a step is within its budget");
    if (poll) poll();
    for (const Chunk& chunk : chunks) {
      for (size_t left = chunk.logit_rows; left-- > 0; logits = logits.subspan(vocabulary)) {
        compute(
            windows_, chunk.sequence->tokens.size() + chunk.tokens.size() - left,
            [&](size_t pool, size_t at) { return slot(chunk, pool, at); }, logits.first(vocabulary));
      }
    }
    for (const Chunk& chunk : chunks) cache_.append(paged(*chunk.sequence), chunk.tokens);
    seconds_ += step_seconds * (1 + 0.1 * static_cast<double>(rows));
  }

  double now() const override { return seconds_; }
  double step_seconds = 1;

 private:
  static PageCache::Sizes sizes_of(const Shape& shape) {
    PageCache::Sizes sizes = {page_tokens, shape.context, shape.step_tokens};
    for (const size_t window : shape.windows) sizes.pools.push_back({shape.pages, window});
    return sizes;
  }
  static PageCache::Sequence& paged(Sequence& sequence) {
    return static_cast<PageCache::Sequence&>(sequence);
  }
  Token& slot(const Chunk& chunk, size_t pool, size_t position) {
    const PageCache::Page page = paged(*chunk.sequence).page(pool, position / page_tokens);
    invariant(page != PageCache::no_page, "a page that is needed is there");
    return pools_[pool].at(page * page_tokens + position % page_tokens);
  }

  std::vector<size_t> windows_;
  std::vector<std::vector<Token>> pools_;
  PageCache cache_;
  double seconds_ = 0;
};

// A request to the toy model.
struct ToyRequest {
  std::string prompt;
  int64_t max_tokens = 20;
  uint64_t seed = 0;
  double temperature = 0;
  int64_t n = 1;

  static const language::Tokenizer& tokenizer() {
    static const language::Tokenizer bytes = VocabularyFile::scored().tokenizer();
    return bytes;
  }

  // A full stop ends a message.
  std::vector<language::Token> tokens() const {
    std::vector<language::Token> result;
    for (const char c : prompt)
      result.push_back(c == '.' ? ToyDecoder::end_token : VocabularyFile::byte_token(c));
    return result;
  }

  language::Generation submit(language::Engine& engine) const {
    return engine.submit({.tokenizer = tokenizer(),
                          .prompt = tokens(),
                          .sampling = {.temperature = temperature, .seed = seed},
                          .streams = language::ReplyStreams(tokenizer()).for_text({.n = n}, false),
                          .max_tokens = max_tokens});
  }

  // The first reply, by a plain loop with no cache.
  std::string expected(const ToyDecoder::Shape& shape = {}) const {
    std::vector<language::Token> all = tokens();
    language::Sampler sampler({.temperature = temperature, .seed = seed});
    std::vector<float> logits(ToyDecoder::vocabulary);
    std::string text;
    for (int64_t count = 0; count < max_tokens && all.size() <= shape.context; ++count) {
      ToyDecoder::compute(
          shape.windows, all.size(), [&](size_t /*pool*/, size_t at) { return all[at]; }, logits);
      all.push_back(sampler.sample(logits));
      if (all.back() == ToyDecoder::end_token) break;
      text += tokenizer().piece(all.back());
    }
    return text;
  }

  // Its prompt often starts as one of the `earlier` texts does.
  static ToyRequest random(std::mt19937& random, const std::vector<std::string>& earlier, size_t context) {
    std::string prompt = earlier.empty() || random() % 4 == 0 ? "" : earlier[random() % earlier.size()];
    if (random() % 2 == 0) prompt.resize(random() % (prompt.size() + 1));
    for (size_t more = prompt.empty() ? 1 + random() % 40 : random() % 3 * (random() % 12); more > 0; --more)
      prompt += "abcdabcdabcd."[random() % 13];
    return {prompt.substr(0, context), static_cast<int64_t>(random() % 50), random(),
            random() % 2 == 0 ? 0 : 0.7};
  }
};

}  // namespace wootz::test
