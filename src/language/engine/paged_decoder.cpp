#include <algorithm>
#include <array>

#include "base/available_memory.hpp"
#include "base/error.hpp"
#include "language/engine/model_decoder.hpp"
#include "language/engine/page_cache.hpp"

namespace wootz::language {
namespace {

// The inputs of `step` before its page tables.
enum StepInput : uint8_t { step_tokens, step_positions, step_sequences, step_wanted, first_page_table };

// A state whose first axis is the pages of a pool.
struct PagedState {
  size_t index = 0;
  size_t pages = 0;
  size_t page_bytes = 0;
};
using PagedStates = std::vector<std::vector<PagedState>>;  // For each page table.

PagedStates find_paged_states(const runtime::Program& program, const runtime::Entry& step,
                              const CacheLimits& limits) {
  require(!limits.page_windows.empty() && step.inputs.size() == first_page_table + limits.page_windows.size(),
          "the language model's entry point 'step' does not take its {} page tables",
          limits.page_windows.size());
  PagedStates found;
  for (const runtime::Port& table : std::span(step.inputs).subspan(first_page_table)) {
    std::vector<PagedState>& states = found.emplace_back();
    for (size_t i = 0; i < program.states.size(); ++i) {
      const runtime::State& state = program.states[i];
      if (!state.name.starts_with(table.name + '.') || state.bytes() == 0) continue;
      const auto pages = static_cast<size_t>(state.shape.at(0));
      states.push_back({i, pages, state.bytes() / pages});
    }
    require(!states.empty(), "the language model has no pool for its page table '{}'", escaped(table.name));
  }
  return found;
}

// Beyond one context, which was checked for as the model was compiled, the pools grow only into half of the
// memory that is left. Linux would kill the process for more, whereas a full pool only makes requests wait.
PageCache::Sizes size_pools(const PagedStates& tables, const CacheLimits& limits,
                            const Decoder::Limits& sizes, size_t cache_tokens) {
  const auto page_tokens = static_cast<size_t>(limits.page_tokens);
  size_t page_bytes = 0;
  for (const std::vector<PagedState>& states : tables)
    for (const PagedState& state : states) page_bytes += state.page_bytes;
  const size_t affordable =
      std::max<size_t>((sizes.context - 1) / page_tokens + 1, available_memory() / 2 / page_bytes);
  PageCache::Sizes result = {page_tokens, sizes.context, sizes.step_tokens};
  for (size_t i = 0; i < tables.size(); ++i) {
    const size_t pages = std::ranges::min(tables[i], {}, &PagedState::pages).pages;
    result.pools.push_back({std::min({pages, affordable, (cache_tokens - 1) / page_tokens + 1}),
                            static_cast<size_t>(limits.page_windows[i])});
  }
  return result;
}

class PagedDecoder final : public Decoder {
 public:
  PagedDecoder(const std::shared_ptr<const runtime::Model>& model, const CacheLimits& cache,
               size_t cache_tokens, size_t step)
      : Decoder(limits_of_entry(model->program().entries[step], cache, true)),
        context_(model),
        step_(step),
        states_(find_paged_states(model->program(), model->program().entries[step], cache)),
        cache_(size_pools(states_, cache, limits(), cache_tokens),
               std::bind_front(&PagedDecoder::copy_page, this)),
        inputs_(first_page_table + states_.size()) {}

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

  void step(std::span<const Chunk> chunks, std::span<float> logits, const Poll& poll) override {
    size_t width = 0;
    for (const Chunk& chunk : chunks) width = std::max(width, paged(*chunk.sequence).page_count());
    for (std::vector<int64_t>& input : inputs_) input.clear();
    for (size_t i = 0; i < chunks.size(); ++i) add_inputs(chunks[i], static_cast<int64_t>(i), width);

    const std::array<int64_t, 1> rows = {std::ssize(inputs_[step_tokens])};
    const std::array<int64_t, 1> wanted = {std::ssize(inputs_[step_wanted])};
    const std::array<int64_t, 2> table = {std::ssize(chunks), static_cast<int64_t>(width)};
    views_.clear();
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const auto shape = i >= first_page_table ? std::span<const int64_t>(table)
                         : i == step_wanted    ? wanted
                                               : rows;
      views_.push_back({DType::i64, inputs_[i].data(), shape});
    }
    float no_logits = 0;
    run_entry(context_, step_, views_, logits.empty() ? &no_logits : logits.data(), poll);
    for (const Chunk& chunk : chunks) cache_.append(paged(*chunk.sequence), chunk.tokens);
  }

 private:
  static PageCache::Sequence& paged(Sequence& sequence) {
    return static_cast<PageCache::Sequence&>(sequence);
  }

  void add_inputs(const Chunk& chunk, int64_t row_of_tables, size_t width) {
    const PageCache::Sequence& sequence = paged(*chunk.sequence);
    for (size_t i = 0; i < chunk.tokens.size(); ++i) {
      if (i + chunk.logit_rows >= chunk.tokens.size())
        inputs_[step_wanted].push_back(std::ssize(inputs_[step_tokens]));
      inputs_[step_tokens].push_back(chunk.tokens[i]);
      inputs_[step_positions].push_back(static_cast<int64_t>(sequence.tokens.size() + i));
      inputs_[step_sequences].push_back(row_of_tables);
    }
    for (size_t pool = 0; pool < states_.size(); ++pool) {
      for (size_t i = 0; i < width; ++i)
        inputs_[first_page_table + pool].push_back(i < sequence.page_count() ? sequence.page(pool, i)
                                                                             : PageCache::no_page);
    }
  }

  void copy_page(size_t pool, PageCache::Page from, PageCache::Page to) {
    context_.accept_torn_state();
    for (const PagedState& state : states_[pool]) {
      page_.resize(state.page_bytes);
      context_.read_state(state.index, from * state.page_bytes, page_);
      context_.write_state(state.index, to * state.page_bytes, page_);
    }
  }

  runtime::Context context_;
  size_t step_;
  PagedStates states_;
  PageCache cache_;

  // Kept between calls only for their memory.
  std::vector<std::vector<int64_t>> inputs_;
  std::vector<TensorView> views_;
  std::vector<std::byte> page_;
};

}  // namespace

int64_t pool_tokens(const runtime::Program& program, const CacheLimits& limits) {
  size_t pages = SIZE_MAX;
  for (const auto& states : find_paged_states(program, program.entries[find_entry(program, "step")], limits))
    for (const PagedState& state : states) pages = std::min(pages, state.pages);
  return static_cast<int64_t>(pages * static_cast<size_t>(limits.page_tokens));
}

std::unique_ptr<Decoder> make_paged_decoder(const std::shared_ptr<const runtime::Model>& model,
                                            const CacheLimits& limits, size_t cache_tokens) {
  return std::make_unique<PagedDecoder>(model, limits, cache_tokens, find_entry(model->program(), "step"));
}

}  // namespace wootz::language
