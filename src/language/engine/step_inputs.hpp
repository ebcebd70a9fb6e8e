#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace wootz::language {

// Those of the entry point `step`, or of `draft`, which has no states. See docs/reference/package-format.md.
struct StepInputs {
  std::vector<int64_t> tokens, positions, sequences, wanted;
  std::vector<std::vector<int64_t>> page_tables;  // Each is [sequences, table_columns].
  size_t table_columns = 0;
  std::span<const int64_t> load_states, store_states;
};

}  // namespace wootz::language
