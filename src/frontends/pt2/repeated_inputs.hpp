#pragma once

#include "frontends/pt2/archive.hpp"
#include "frontends/pt2/call.hpp"

// torch.export knows tensors by identity. Given one example for two inputs, it records the uses of both as
// uses of one, and only the examples that it has kept tell of that.

namespace wootz::pt2 {

struct RepeatedInput {
  std::string lost;  // The graph never reads it,
  std::string kept;  // and reads this in its place.
};

// Throws Error if an input has taken the place of a parameter, or seems to have taken that of a buffer.
std::vector<RepeatedInput> find_repeated_inputs(Archive& archive);

// Makes calls check that the two are equal, for which the graph is right. `scope` is that of the lowered
// graph.
void require_equal(const RepeatedInput& inputs, const Scope& scope);

}  // namespace wootz::pt2
