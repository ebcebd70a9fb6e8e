#pragma once

#include "compiler/ops/builder.hpp"
#include "frontends/llm/keys.hpp"

namespace wootz::llm {

// How far each pair of a head's elements turns for each position.
struct Frequencies {
  std::vector<double> radians;
  double magnitude = 1;
};

Frequencies plain_frequencies(int64_t head_size, double base);
// With the scaling that the keys ask for. Throws Error for a kind that there is not.
Frequencies scaled_frequencies(const Keys& keys, int64_t head_size, double default_base);

// Turns element j of each head with element j + size / 2. One serves any number of layers.
class Rope {
 public:
  Rope(const Frequencies& frequencies, ops::Value positions);
  // float32 [tokens, heads, size].
  ops::Value operator()(ops::Value heads) const;
  // Of heads * weights, but reading both where they lie.
  ops::Value operator()(ops::Value heads, ops::Value weights) const;

 private:
  Rope(ops::Value angles, double magnitude);

  // [tokens, 1, 2, size / 2]. The first half of the sines is negated.
  ops::Value cosines_;
  ops::Value sines_;
};

}  // namespace wootz::llm
