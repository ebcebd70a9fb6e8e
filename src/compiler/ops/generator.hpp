#pragma once

#include <array>

#include "compiler/ops/builder.hpp"

// The source of random bits: Philox 4x32-10, from Salmon et al., "Parallel Random Numbers: As Easy as 1, 2,
// 3". An element's bits are a function of the seed, the number of the draw and the element's position. So
// they are the same however the work is fused or shared among threads.

namespace wootz::ops {

// The state that holds the generator, as int64[2]: the seed, and the number of draws so far.
inline constexpr std::string_view generator_state = "wootz.random";

// Four independent words of 32 bits for each element, as int64.
struct Draw {
  std::array<Value, 4> words;
};

// It may be made in the body of a loop or a branch too. `salt` changes the key, for an operator that has a
// seed of its own.
Draw draw(Builder& builder, const Shape& shape, int64_t salt = 0);

// Whether a node starts a draw, or is a loop with one.
bool draws(const Node& node);

// A front end must end with this. Until then, each draw reads a State node of its own. Afterwards the draws
// are numbered in order from one state, which loops carry. It is written last, so a call that fails leaves it
// whole.
Graph thread_generator(Graph graph);

}  // namespace wootz::ops
