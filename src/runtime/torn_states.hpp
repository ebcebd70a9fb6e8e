#pragma once

#include <span>
#include <utility>

#include "runtime/program.hpp"

namespace wootz::runtime {

// The states that a failed call may have written. Calls update state in place, so such a state holds neither
// its value before the call nor the one after. It stays torn until all its bytes have been replaced.
class TornStates {
 public:
  // `states` must outlive it.
  explicit TornStates(std::span<const State> states) : states_(states), repairs_(states.size()) {}

  // A call of the entry point has failed after starting so many of its steps.
  void mark_torn(const Entry& entry, size_t steps_begun) noexcept;
  void note_write(size_t state, size_t offset, size_t bytes);
  void clear();

  // Throws a Failure that names the torn states, if there are any.
  void require_none() const {
    if (count_ > 0) refuse();
  }

 private:
  using Ranges = std::vector<std::pair<size_t, size_t>>;

  [[noreturn]] void refuse() const;

  std::span<const State> states_;
  std::vector<std::optional<Ranges>> repairs_;  // For each state that is torn, the bytes written since.
  size_t count_ = 0;
};

}  // namespace wootz::runtime
