#include "runtime/torn_states.hpp"

#include <algorithm>

#include "base/failure.hpp"

namespace wootz::runtime {

void TornStates::mark_torn(const Entry& entry, size_t steps_begun) noexcept {
  for (const Step& step : std::span(entry.steps).first(steps_begun)) {
    for (const uint32_t buffer : step.buffers) {
      const auto [space, state] = entry.buffers[buffer];
      if (space != Buffer::Space::state || std::ranges::count(step.read_only_states, state) > 0) continue;
      if (!repairs_[state] && states_[state].bytes() > 0) {
        repairs_[state].emplace();
        ++count_;
      }
    }
  }
}

void TornStates::note_write(size_t state, size_t offset, size_t bytes) {
  std::optional<Ranges>& written = repairs_[state];
  if (!written) return;
  // The ranges stay in order, and apart.
  std::pair range(offset, offset + bytes);
  const auto first = std::ranges::lower_bound(*written, range.first, {}, &Ranges::value_type::second);
  const auto end = std::ranges::upper_bound(*written, range.second, {}, &Ranges::value_type::first);
  if (first != end) range = {std::min(range.first, first->first), std::max(range.second, (end - 1)->second)};
  written->insert(written->erase(first, end), range);
  if (range.second - range.first < states_[state].bytes()) return;
  written.reset();
  --count_;
}

void TornStates::clear() {
  std::ranges::fill(repairs_, std::nullopt);
  count_ = 0;
}

void TornStates::refuse() const {
  constexpr size_t most_named = 4;
  std::string names;
  for (size_t state = 0, named = 0; state < states_.size() && named < most_named; ++state) {
    if (repairs_[state])
      names += fmt::format("{}'{}'", named++ > 0 ? ", " : "", escaped(states_[state].name));
  }
  if (count_ > most_named) names += fmt::format(" and {} more", count_ - most_named);
  fail(Failure::Kind::torn_state,
       "an earlier call failed after it had begun to write the state {}, which may be half updated; call "
       "reset_state, or replace all of that with write_state",
       names);
}

}  // namespace wootz::runtime
