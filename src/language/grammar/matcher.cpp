#include "language/grammar/matcher.hpp"

#include "base/error.hpp"

#ifdef WOOTZ_XGRAMMAR

#include <xgrammar/matcher.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <list>
#include <mutex>

#include "language/grammar/ebnf.hpp"
#include "language/grammar/limits.hpp"
#include "language/grammar/steps.hpp"
#include "language/tokenizer/unicode.hpp"

// XGrammar finds the mask of a parser state by trying every token, the first time that it meets the state.
// Where nearly all tokens fit, that takes as long as several steps of a model, and a string with a greatest
// length has a new state at each character. So each grammar is also compiled for a short vocabulary, in which
// a few probes stand for all the plain tokens (see ebnf.hpp). The whole vocabulary serves where no probe
// fits.

namespace wootz::language {
namespace {

using Mask = std::vector<uint32_t>;  // A bit for each token.

constexpr size_t longest_probe = 32;

Mask mask_for(size_t tokens) { return Mask((tokens + 31) / 32); }
bool has_bit(const Mask& mask, size_t index) { return (mask[index / 32] >> (index % 32) & 1) != 0; }
void set_bit(Mask& mask, size_t index) { mask[index / 32] |= 1u << (index % 32); }

// Zero unless the bytes are plain characters, and few enough for a probe.
size_t plain_length(std::string_view bytes) {
  size_t length = 0;
  for (; !bytes.empty(); ++length) {
    const Character character = first_character(bytes);
    if (character.state != Character::whole || !plain_characters().contains(character.code)) return 0;
    bytes.remove_prefix(character.size);
  }
  return length <= longest_probe ? length : 0;
}

xgrammar::GrammarCompiler compiler_for(const std::vector<std::string>& spellings) {
  const xgrammar::TokenizerInfo info(spellings, xgrammar::VocabType::RAW, std::nullopt,
                                     std::vector<int32_t>());
  // With masks made on demand, and shared between the grammars that have a rule in common.
  return {info, 1, true, limits::cached_grammar_bytes, true};
}

// The tokens in the order that XGrammar has them: the special ones, those that are not plain, the probes, and
// then the plain ones, which the short vocabulary lacks.
struct GrammarVocabulary {
  explicit GrammarVocabulary(const Tokenizer& tokens);

  Tokenizer tokenizer;
  std::vector<Token> specials, ends;
  std::vector<Token> order;  // -1 for a probe.
  size_t first_probe = 0;
  std::vector<Mask> plain_up_to;  // By the number of characters.
  Mask starts_with_space;
  // XGrammar locks what they share.
  mutable xgrammar::GrammarCompiler whole{xgrammar::NullObj()}, brief{xgrammar::NullObj()};
};

GrammarVocabulary::GrammarVocabulary(const Tokenizer& tokens)
    : tokenizer(tokens),
      plain_up_to(longest_probe + 1, mask_for(tokens.size())),
      starts_with_space(mask_for(tokens.size())) {
  std::vector<Token> plain, others;
  std::vector<std::string> pieces(tokens.size());
  Mask suppressed = mask_for(tokens.size());
  for (const Token token : tokens.suppressed()) set_bit(suppressed, token);
  for (Token token = 0; token < tokens.size(); ++token) {
    if (tokens.is_special(token)) specials.push_back(token);
    if (has_bit(suppressed, token)) continue;
    if (tokens.is_end(token)) ends.push_back(token);
    if (tokens.is_special(token) || tokens.is_end(token)) continue;
    pieces[token] = tokens.piece(token);
    if (pieces[token].starts_with(' ')) set_bit(starts_with_space, token);
    if (const size_t length = plain_length(pieces[token]); length > 0) {
      set_bit(plain_up_to[length], token);
      plain.push_back(token);
    } else if (!pieces[token].empty()) {
      others.push_back(token);
    }
  }
  for (size_t length = 1; length <= longest_probe; ++length)
    for (size_t i = 0; i < plain_up_to[0].size(); ++i) plain_up_to[length][i] |= plain_up_to[length - 1][i];

  std::vector<std::string> spellings;
  const auto add = [&](Token token, std::string spelling) {
    order.push_back(token);
    spellings.push_back(std::move(spelling));
  };
  for (const Token token : specials) add(token, fmt::format("\xff{}{};", special_mark, token));
  for (const Token token : others) add(token, std::move(pieces[token]));
  first_probe = order.size();
  for (std::string probe; order.size() < first_probe + longest_probe; add(-1, probe))
    append_utf8(probe, probe_character);
  brief = compiler_for(spellings);
  for (const Token token : plain) add(token, std::move(pieces[token]));
  whole = compiler_for(spellings);
}

Mask next_mask(xgrammar::GrammarMatcher& matcher, size_t tokens) {
  Mask mask = mask_for(tokens);
  auto words = std::ssize(mask);
  DLTensor tensor{mask.data(), {kDLCPU, 0}, 1, xgrammar::GetBitmaskDLType(), &words, nullptr, 0};
  matcher.FillNextTokenBitmask(&tensor);
  return mask;
}

// XGrammar's own errors mean that it was given something wrong.
template <class Work>
auto within(int64_t& steps, const Work& work) {
  const StepBudget budget(steps);
  try {
    return work();
  } catch (const xgrammar::XGrammarError& error) {
    throw_internal_error(error.what(), __FILE__, __LINE__);
  }
}

}  // namespace

bool has_grammars() { return true; }

struct CompiledGrammar {
  std::shared_ptr<const GrammarVocabulary> vocabulary;
  std::string ebnf;
  xgrammar::CompiledGrammar whole, brief;
};

struct GrammarCompiler::State {
  Tokenizer tokenizer;
  std::mutex mutex = {};
  std::shared_ptr<const GrammarVocabulary> vocabulary = {};
  std::list<std::shared_ptr<const CompiledGrammar>> recent = {};  // The latest first.
};

GrammarCompiler::GrammarCompiler(Tokenizer tokenizer) : state_(new State{std::move(tokenizer)}) {}

std::shared_ptr<const CompiledGrammar> GrammarCompiler::compile(const Grammar& grammar, Node root) const {
  std::unique_lock lock(state_->mutex);
  if (int64_t any = INT64_MAX; !state_->vocabulary)
    state_->vocabulary = within(any, [&] { return std::make_shared<GrammarVocabulary>(state_->tokenizer); });
  const std::shared_ptr vocabulary = state_->vocabulary;
  lock.unlock();
  std::string ebnf = to_ebnf(grammar, root, vocabulary->specials);

  auto& recent = state_->recent;
  lock.lock();
  const auto known = std::ranges::find(recent, ebnf, &CompiledGrammar::ebnf);
  if (known != recent.end()) {
    recent.splice(recent.begin(), recent, known);
  } else {
    lock.unlock();
    int64_t steps = limits::grammar_compile_steps;
    auto compiled = within(steps, [&] {
      const xgrammar::Grammar parsed = xgrammar::Grammar::FromEBNF(ebnf);
      return std::make_shared<const CompiledGrammar>(
          CompiledGrammar{vocabulary, std::move(ebnf), vocabulary->whole.CompileGrammar(parsed),
                          vocabulary->brief.CompileGrammar(parsed)});
    });
    lock.lock();
    recent.push_front(std::move(compiled));
  }

  // Grammars grow as they are used, so they are weighed each time.
  const std::shared_ptr result = recent.front();
  size_t count = 0, bytes = 0;
  recent.remove_if([&](const auto& kept) {
    bytes += kept->ebnf.size() + kept->whole.MemorySizeBytes() + kept->brief.MemorySizeBytes();
    return ++count > limits::cached_grammars || bytes > limits::cached_grammar_bytes;
  });
  return result;
}

size_t GrammarCompiler::cached_grammars() const {
  const std::lock_guard lock(state_->mutex);
  return state_->recent.size();
}

struct Matcher::State {
  State(std::shared_ptr<const CompiledGrammar> compiled, bool drops)
      : grammar(std::move(compiled)), drops_space(drops) {}

  // Without the end tokens.
  Mask allowed();
  bool goes_on_after_probes(size_t probes);
  // Moves both matchers, or neither.
  template <class Step>
  bool advance(const Step& step) {
    if (!within(steps, [&] { return step(brief) && step(whole); })) return false;
    drops_space = false;
    offered.clear();
    return true;
  }

  std::shared_ptr<const CompiledGrammar> grammar;
  const GrammarVocabulary& vocabulary = *grammar->vocabulary;
  bool drops_space;
  Mask offered;  // By constrain(), for the next token.
  int64_t step_scale = 1 + (vocabulary.tokenizer.size() - 1) / limits::grammar_mask_vocabulary;
  int64_t steps = step_scale * limits::grammar_mask_steps;
  xgrammar::GrammarMatcher whole = within(steps, [&] { return xgrammar::GrammarMatcher(grammar->whole); });
  xgrammar::GrammarMatcher brief = within(steps, [&] { return xgrammar::GrammarMatcher(grammar->brief); });
};

// Whether a plain token may be longer than the probes that fit, as where a literal follows a wide class.
bool Matcher::State::goes_on_after_probes(size_t probes) {
  std::string text;
  for (size_t i = 0; i < probes; ++i) append_utf8(text, probe_character);
  invariant(brief.AcceptString(text), "a probe fits only the mask");
  bool goes_on = false;
  for (char next = ' '; next <= '~' && !goes_on; ++next)
    goes_on = plain_characters().contains(next) && brief.AcceptString({next});
  brief.Rollback(goes_on ? 2 : 1);
  return goes_on;
}

Mask Matcher::State::allowed() {
  Mask found = next_mask(brief, vocabulary.first_probe + longest_probe);
  size_t probes = 0;
  while (probes < longest_probe && has_bit(found, vocabulary.first_probe + probes)) ++probes;
  if (probes > 0 && probes < longest_probe && goes_on_after_probes(probes)) probes = 0;
  if (probes == 0) found = next_mask(whole, vocabulary.order.size());
  const size_t size = probes == 0 ? vocabulary.order.size() : vocabulary.first_probe;

  Mask mask = vocabulary.plain_up_to[probes];
  for (size_t word = 0; word < found.size(); ++word) {
    for (uint32_t bits = found[word]; bits != 0; bits &= bits - 1) {
      const size_t index = word * 32 + std::countr_zero(bits);
      if (index < size && vocabulary.order[index] >= 0) set_bit(mask, vocabulary.order[index]);
    }
  }
  return mask;
}

Matcher::Matcher(std::shared_ptr<const CompiledGrammar> grammar, bool drops_space)
    : state_(new State(std::move(grammar), drops_space), [](State* state) { delete state; }) {}

void Matcher::constrain(std::span<float> logits) {
  State& state = *state_;
  const GrammarVocabulary& vocabulary = state.vocabulary;
  state.steps = std::min(state.steps + state.step_scale * limits::grammar_mask_steps_per_token,
                         state.step_scale * limits::grammar_mask_steps);
  Mask mask = within(state.steps, [&] { return state.allowed(); });
  if (state.drops_space) {
    // Tried one by one, but only for the first token, and a first byte that does not fit settles most.
    xgrammar::GrammarMatcher trial = state.brief.Fork();
    const auto fits = [&](const std::string& bytes) {
      return bytes.empty() || (trial.AcceptString(bytes) && (trial.Rollback(), true));
    };
    within(state.steps, [&] {
      std::vector<bool> first_bytes;
      for (int byte = 0; byte < 256; ++byte) first_bytes.push_back(fits({static_cast<char>(byte)}));
      for (Token token = 0; token < vocabulary.tokenizer.size(); ++token) {
        if (!has_bit(vocabulary.starts_with_space, token)) continue;
        const std::string rest = vocabulary.tokenizer.piece(token).substr(1);
        mask[token / 32] &= ~(1u << (token % 32));
        if (rest.empty() || (first_bytes[static_cast<uint8_t>(rest[0])] && fits(rest))) set_bit(mask, token);
      }
    });
  }
  if (state.brief.IsCompleted())
    for (const Token token : vocabulary.ends) set_bit(mask, token);

  bool any = false;
  for (size_t first = 0; first < logits.size(); first += 32) {
    const std::span block = logits.subspan(first, std::min<size_t>(32, logits.size() - first));
    const uint32_t present = UINT32_MAX >> (32 - block.size());
    const uint32_t bits = mask[first / 32] & present;
    any |= bits != 0;
    if (bits == 0) {
      std::ranges::fill(block, -INFINITY);
    } else {
      for (uint32_t rest = ~bits & present; rest != 0; rest &= rest - 1)
        block[std::countr_zero(rest)] = -INFINITY;
    }
  }
  require(any, "the model has no token for what the grammar needs next");
  state.offered = std::move(mask);
}

bool Matcher::accept(Token token) {
  State& state = *state_;
  const GrammarVocabulary& vocabulary = state.vocabulary;
  bool fits = false;
  if (vocabulary.tokenizer.is_special(token)) {
    const auto index = static_cast<int32_t>(std::ranges::lower_bound(vocabulary.specials, token) -
                                            vocabulary.specials.begin());
    fits = state.advance([&](xgrammar::GrammarMatcher& matcher) { return matcher.AcceptToken(index); });
  } else {
    const std::string piece = vocabulary.tokenizer.piece(token);
    fits = accept(std::string_view(piece).substr(state.drops_space && piece.starts_with(' ') ? 1 : 0));
  }
  // Otherwise a wrong mask would end in a reply that lacks its form, and not in an error.
  invariant(
      fits || state.offered.empty() || !has_bit(state.offered, token) || vocabulary.tokenizer.is_end(token),
      "a mask allowed a token that its grammar refuses");
  return fits;
}

bool Matcher::accept(std::string_view bytes) {
  const std::string text(bytes);
  return state_->advance([&](xgrammar::GrammarMatcher& matcher) { return matcher.AcceptString(text); });
}

}  // namespace wootz::language

#else

namespace wootz::language {

struct Matcher::State {};

bool has_grammars() { return false; }

GrammarCompiler::GrammarCompiler(Tokenizer) {}

std::shared_ptr<const CompiledGrammar> GrammarCompiler::compile(const Grammar&, Node) const {
  fail(
      "json, json_schema, regex, grammar and tool_choice need XGrammar, and this build of Wootz has none; "
      "run scripts/fetch_xgrammar.py FOLDER, and build again with WOOTZ_XGRAMMAR_DIR set to that folder");
}

size_t GrammarCompiler::cached_grammars() const { return 0; }

Matcher::Matcher(std::shared_ptr<const CompiledGrammar>, bool) : state_(nullptr, nullptr) { unreachable(); }
void Matcher::constrain(std::span<float>) { unreachable(); }
bool Matcher::accept(Token) { unreachable(); }
bool Matcher::accept(std::string_view) { unreachable(); }

}  // namespace wootz::language

#endif
