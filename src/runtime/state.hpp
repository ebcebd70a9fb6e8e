#pragma once

#include "runtime/program.hpp"

// The memory of one context's state. A large state that starts as zeros, such as a language model's cache,
// takes up only the pages that have been written.

namespace wootz::runtime {

// Holds the initial value.
Bytes allocate_state(const State& state);

// `memory` came from allocate_state(state), and keeps its address.
void reset_state(const State& state, const Bytes& memory);
void assign_state(const State& state, const Bytes& memory, const Bytes& value);

}  // namespace wootz::runtime
