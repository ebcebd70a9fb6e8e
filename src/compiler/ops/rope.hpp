#pragma once

#include "compiler/ops/builder.hpp"

// Rotary position embedding.

namespace wootz::ops {

struct RopeFrequencies {
  std::vector<double>
      radians;           // How far each pair of a head's elements rotates from one position to the next.
  double magnitude = 1;  // Multiplies the rotated heads.
};

// base ^ (-2 pair / head_size). Throws Error unless the size is even and the base is above 1.
RopeFrequencies rope_frequencies(int64_t head_size, double base);

// Stretches a model's context by slowing only its low frequencies.
struct Yarn {
  double factor = 1;
  int64_t original_context = 0;
  // Pairs that make more than `beta_fast` full rotations within the original context keep their frequency.
  // Those that make fewer than `beta_slow` are slowed by the whole factor. Between them is a linear ramp.
  double beta_fast = 32;
  double beta_slow = 1;
  bool truncates = true;  // The ramp starts and ends at whole pairs.
};

// Takes rope_frequencies() of that base, and leaves their magnitude as it is.
RopeFrequencies with_yarn(RopeFrequencies frequencies, double base, const Yarn& yarn);

// Which two elements of a head rotate together: j and j + size / 2, or 2j and 2j + 1.
enum class RopePairs : uint8_t { halves, neighbours };

// Rotates the start of each head of [..., size] by given angles, whose cosines and sines broadcast to
// [..., pairs].
Value rotate_heads(Value heads, Value cosines, Value sines, RopePairs pairs);

// Rotates element j of each head with element j + size / 2. The sines and cosines are computed once, for any
// number of layers.
class Rope {
 public:
  // `positions` is int64 [tokens].
  Rope(const RopeFrequencies& frequencies, Value positions);

  // float32 [tokens, heads, size] in and out. Of a head that is longer than the frequencies' pairs, only the
  // start is rotated.
  Value operator()(Value heads) const;
  // The same for rms_norm(heads, 1, weight, epsilon). The rotation of whole heads comes before the division
  // by the root mean square, so it reads `heads` and `weight` from memory, and one kernel can do both.
  Value after_rms_norm(Value heads, Value weight, double epsilon) const;

 private:
  Rope(Value angles, double magnitude);

  // [tokens, 1, 2, size / 2]. The first half of the sines is negated.
  Value cosines_;
  Value sines_;
};

}  // namespace wootz::ops
