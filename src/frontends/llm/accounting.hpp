#pragma once

#include "frontends/llm/keys.hpp"
#include "frontends/llm/weights.hpp"

namespace wootz::llm {

// For when an architecture has built its graph. Throws an Error that names the keys and tensors that it did
// not read, except those that are known to change no logit.
void refuse_unread(const Keys& keys, const Weights& weights);

}  // namespace wootz::llm
