#pragma once

#include "compiler/ops/generator.hpp"
#include "runtime/context.hpp"

namespace wootz::api {

// Starts the model's random numbers again from a seed. Gives false if it draws none.
inline bool seed_generator(runtime::Context& context, uint64_t seed) {
  const std::vector<runtime::State>& states = context.model().program().states;
  const auto found = std::ranges::find(states, ops::generator_state, &runtime::State::name);
  if (found == states.end()) return false;
  const std::array<uint64_t, 2> start = {seed, 0};
  context.write_state(found - states.begin(), 0, std::as_bytes(std::span(start)));
  return true;
}

}  // namespace wootz::api
