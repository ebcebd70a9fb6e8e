#pragma once

#include "compiler/ops/rope.hpp"
#include "frontends/llm/keys.hpp"

namespace wootz::llm {

// RoPE's frequencies, with the base and the scaling that the file's keys ask for. Throws Error for a kind of
// scaling that is not supported.
ops::RopeFrequencies scaled_frequencies(const Keys& keys, int64_t head_size, double default_base,
                                        const ops::Yarn& default_yarn = {});

}  // namespace wootz::llm
