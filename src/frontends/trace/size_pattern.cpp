#include "frontends/trace/size_pattern.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace wootz::trace {
namespace {

// Of the different sizes that a rule may read. It keeps guessing linear in the length of a trace.
constexpr size_t most_known = 16;

int64_t kind_of(int64_t size) { return std::clamp<int64_t>(size, -2, 2); }

std::vector<int64_t> values_at(size_t position, const std::vector<Dims>& examples) {
  std::vector<int64_t> values;
  for (const Dims example : examples) values.push_back(example[position]);
  return values;
}

}  // namespace

bool same_kinds(Dims a, Dims b) { return std::ranges::equal(a, b, {}, kind_of, kind_of); }

bool SizePattern::Rule::holds(Dims sizes) const {
  int64_t value = 0;
  switch (form) {
    case Form::symbol: return true;
    case Form::linear:
      if (__builtin_mul_overflow(scale, sizes[a], &value) || __builtin_add_overflow(value, offset, &value))
        return false;
      break;
    case Form::product:
      if (__builtin_mul_overflow(sizes[a], sizes[b], &value) || __builtin_mul_overflow(value, scale, &value))
        return false;
      break;
    case Form::sum:
      if (__builtin_add_overflow(sizes[a], sizes[b], &value)) return false;
      break;
  }
  return value == sizes[position];
}

SizePattern::Rule SizePattern::guess_rule(size_t position, const std::vector<size_t>& known,
                                          const std::vector<Dims>& examples) {
  using Form = Rule::Form;
  const Dims last = examples.back();
  const int64_t value = last[position];
  std::vector<Rule> guesses;  // The likeliest first.
  for (const size_t a : known) guesses.push_back({position, Form::linear, a, 0, value / last[a]});
  for (const size_t a : known) {
    for (const size_t b : known)
      guesses.push_back({position, Form::product, a, b, value / last[a] / last[b]});
  }
  for (const size_t a : known) {
    for (const size_t b : known) guesses.push_back({position, Form::sum, a, b});
  }
  for (const size_t a : known) {
    // A line fits any two points.
    const std::vector<int64_t> values = values_at(a, examples);
    if (std::set(values.begin(), values.end()).size() < 3) continue;
    const Dims other = *std::ranges::find_if(examples, [&](Dims example) { return example[a] != last[a]; });
    Rule line = {position, Form::linear, a, 0, (value - other[position]) / (last[a] - other[a])};
    if (__builtin_mul_overflow(line.scale, last[a], &line.offset)) continue;
    line.offset = value - line.offset;
    guesses.push_back(line);
  }
  const auto found = std::ranges::find_if(guesses, [&](const Rule& rule) {
    return std::ranges::all_of(examples, [&](Dims example) { return rule.holds(example); });
  });
  return found == guesses.end() ? Rule{position} : *found;
}

SizePattern::SizePattern(const std::vector<Dims>& examples)
    : example_(examples.back().begin(), examples.back().end()), varies_(example_.size()) {
  // The smallest first, so that a product comes after its factors.
  std::vector<std::pair<int64_t, size_t>> varying;
  for (size_t position = 0; position < example_.size(); ++position) {
    varies_[position] =
        std::ranges::any_of(examples, [&](Dims example) { return example[position] != example_[position]; });
    if (varies_[position]) varying.emplace_back(std::abs(example_[position]), position);
  }
  std::ranges::sort(varying);

  std::map<std::vector<int64_t>, size_t> first_with_values;
  std::vector<size_t> known;
  for (const auto& [magnitude, position] : varying) {
    const auto [first, is_new] = first_with_values.emplace(values_at(position, examples), position);
    rules_.push_back(is_new ? guess_rule(position, known, examples)
                            : Rule{position, Rule::Form::linear, first->second});
    if (is_new && known.size() < most_known) known.push_back(position);
    if (rules_.back().form == Rule::Form::symbol) symbol_positions_.push_back(position);
  }
}

bool SizePattern::matches(Dims sizes) const {
  if (is_exact()) return std::ranges::equal(sizes, example_, std::equal_to<int64_t>());
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (varies_[i] ? kind_of(sizes[i]) != kind_of(example_[i]) : sizes[i] != example_[i]) return false;
  }
  return std::ranges::all_of(rules_, [&](const Rule& rule) { return rule.holds(sizes); });
}

std::string SizePattern::symbol_name(size_t symbol) { return fmt::format("s{}", symbol); }

std::vector<ir::Size> SizePattern::sizes() const {
  std::vector<ir::Size> sizes(example_.begin(), example_.end());
  size_t symbols = 0;
  for (const Rule& rule : rules_) {
    ir::Size& size = sizes[rule.position];
    switch (rule.form) {
      case Rule::Form::symbol:
        size = ir::Size::symbol(symbol_name(symbols++), {.min = 2}) * (size.value() < 0 ? -1 : 1);
        break;
      case Rule::Form::linear: size = sizes[rule.a] * rule.scale + rule.offset; break;
      case Rule::Form::product: size = sizes[rule.a] * sizes[rule.b] * rule.scale; break;
      case Rule::Form::sum: size = sizes[rule.a] + sizes[rule.b]; break;
    }
  }
  return sizes;
}

}  // namespace wootz::trace
