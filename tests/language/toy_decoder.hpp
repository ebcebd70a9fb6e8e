#pragma once

#include <numeric>
#include <random>

#include "base/error.hpp"
#include "language/engine/engine.hpp"
#include "language/engine/pooled_decoder.hpp"
#include "language/vocabulary_file.hpp"

namespace wootz::test {

// A model whose logits depend on every token that its layers see. It reads them back from real pages and
// slots, so one that is shared, copied or evicted wrongly changes its text.
class ToyDecoder : public language::PooledDecoder {
 public:
  using Token = language::Token;
  using PageCache = language::PageCache;
  using StateCache = language::StateCache;
  static constexpr size_t vocabulary = 259, page_tokens = 4;
  static constexpr Token end_token = 2, first_letter = VocabularyFile::byte_token('a'), letters = 4;
  static constexpr Token poison = VocabularyFile::byte_token('!');  // A step with it fails.

  struct Shape {
    size_t context = 200;
    size_t pages = 1000;
    size_t step_tokens = 16;
    std::vector<size_t> windows = {0};
    size_t slots = 0;  // Of its recurrent layer, if it has one.
    size_t spare_slots = 6;
    bool drafts = false;  // Its prediction layer is the model itself, and needs a first window of zero.
  };

  explicit ToyDecoder(const Shape& shape)
      : PooledDecoder({shape.context, vocabulary, shape.step_tokens, true, shape.slots > 0, shape.drafts},
                      sizes_of(shape), {shape.slots, shape.spare_slots}),
        shape_(shape),
        pools_(shape.windows.size(), std::vector<Token>(shape.pages * page_tokens)),
        slots_(shape.slots, 12345) {}

  // The logits after a text, with no cache.
  static void compute(const Shape& shape, std::span<const Token> tokens, std::span<float> logits) {
    const uint64_t state = shape.slots > 0 ? std::accumulate(tokens.begin(), tokens.end(), 0UL, mix) : 0;
    compute(shape, tokens.size(), state, [&](size_t /*pool*/, size_t at) { return tokens[at]; }, logits);
  }

  double now() const override { return seconds_; }
  double step_seconds = 1;
  // Called when a step has written its pages and slots. It may throw.
  std::function<void(size_t sequences)> midway;

 private:
  static uint64_t mix(uint64_t state, Token token) { return state * 6364136223846793005 + token; }

  // `read` gives the token that a kind of layer has at a position. Mostly the letters come in turn, so that
  // there is something to guess.
  static void compute(const Shape& shape, size_t length, uint64_t state,
                      const std::function<Token(size_t, size_t)>& read, std::span<float> logits) {
    state = state * 3 + length;
    for (size_t pool = 0; pool < shape.windows.size(); ++pool) {
      const size_t window = shape.windows[pool];
      for (size_t at = window == 0 ? 0 : length - std::min(length, window); at < length; ++at)
        state = mix(state, read(pool, at));
    }
    std::minstd_rand random(state >> 20);
    std::ranges::fill(logits, -30);
    for (Token letter = 0; letter < letters; ++letter)
      logits[first_letter + letter] = static_cast<float>(random() % 1000) / 400;
    logits[first_letter + (read(0, length - 1) + 1) % letters] += 2;
    logits[end_token] = random() % 50 == 0 ? 9 : -30;
  }

  void compute_step(const Inputs& inputs, std::span<float> logits, const language::Poll& poll) override {
    const size_t rows = inputs.tokens.size();
    invariant(rows <= limits().step_tokens, "a step is within its budget");
    write_pages(inputs);
    const std::vector<uint64_t> states = shape_.slots > 0 ? scan(inputs) : std::vector<uint64_t>(rows);
    require(std::ranges::count(inputs.tokens, poison) == 0, "poisoned");
    if (midway) midway(inputs.sequences.back() + 1);
    if (poll) poll();
    for (const int64_t row : inputs.wanted) {
      const auto read = [&](size_t pool, size_t at) { return cell(inputs, row, pool, at); };
      compute(shape_, inputs.positions[row] + 1, states[row], read, logits.first(vocabulary));
      logits = logits.subspan(vocabulary);
    }
    seconds_ += step_seconds * (1 + 0.1 * static_cast<double>(rows));
  }

  void compute_draft(const Inputs& inputs, std::span<float> logits, const language::Poll& poll) override {
    write_pages(inputs);
    if (poll) poll();
    for (const int64_t row : inputs.wanted) {
      std::vector<Token> text(inputs.positions[row] + 1);
      for (size_t at = 0; at < text.size(); ++at) text[at] = cell(inputs, row, 0, at);
      compute(shape_, text, logits.subspan(row * vocabulary, vocabulary));
    }
    seconds_ += step_seconds / 10;
  }

  void copy_page(size_t pool, PageCache::Page from, PageCache::Page to) override {
    std::copy_n(&pools_[pool].at(from * page_tokens), page_tokens, &pools_[pool].at(to * page_tokens));
  }
  void copy_state(StateCache::Slot from, StateCache::Slot to) override { slots_.at(to) = slots_.at(from); }

  void write_pages(const Inputs& inputs) {
    for (size_t pool = 0; pool < pools_.size(); ++pool) {
      for (size_t row = 0; row < inputs.tokens.size(); ++row)
        cell(inputs, row, pool, inputs.positions[row]) = static_cast<Token>(inputs.tokens[row]);
    }
  }

  // The state after each row. It holds the slots to the rules of docs/reference/package-format.md.
  std::vector<uint64_t> scan(const Inputs& inputs) {
    std::vector<uint64_t> states;
    for (size_t row = 0; row < inputs.tokens.size(); ++row) {
      const int64_t load = inputs.load_states[row], store = inputs.store_states[row];
      const bool continues = row > 0 && inputs.sequences[row] == inputs.sequences[row - 1];
      invariant(continues == (load == StateCache::no_slot), "each sequence loads its state");
      const uint64_t before = continues ? states.back() : load >= 0 ? slots_.at(load) : 0;
      states.push_back(mix(before, static_cast<Token>(inputs.tokens[row])));
      if (store < 0) continue;
      slots_.at(store) = states.back();
      for (size_t other = 0; other < inputs.tokens.size(); ++other) {
        invariant(inputs.sequences[other] == inputs.sequences[row] ||
                      (inputs.load_states[other] != store && inputs.store_states[other] != store),
                  "a slot that one sequence stores is no other's");
      }
    }
    return states;
  }

  static PageCache::Sizes sizes_of(const Shape& shape) {
    PageCache::Sizes sizes = {page_tokens, shape.context, shape.step_tokens};
    for (const size_t window : shape.windows) sizes.pools.push_back({shape.pages, window});
    return sizes;
  }
  Token& cell(const Inputs& inputs, size_t row, size_t pool, size_t position) {
    invariant(position / page_tokens < inputs.table_columns, "a position is within the table");
    const int64_t page =
        inputs.page_tables[pool].at(inputs.sequences[row] * inputs.table_columns + position / page_tokens);
    invariant(page != PageCache::no_page, "a page that is needed is there");
    return pools_[pool].at(page * page_tokens + position % page_tokens);
  }

  Shape shape_;
  std::vector<std::vector<Token>> pools_;
  std::vector<uint64_t> slots_;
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
      ToyDecoder::compute(shape, all, logits);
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
