#pragma once

#include "compiler/ops/window.hpp"
#include "frontends/pt2/call.hpp"

// The attributes of operators over spatial axes.

namespace wootz::pt2 {

// An attribute for each axis, where one number may stand for all. `fallback` says how many axes there are.
std::vector<int64_t> per_axis(AtenCall& c, AtenCall::Name name, std::vector<int64_t> fallback,
                              int64_t minimum);

// With the arguments stride, dilation and padding. A padding that is a word counts as none.
ops::Slides slides_of(AtenCall& c, const std::vector<int64_t>& extents,
                      const std::vector<int64_t>& default_strides);

}  // namespace wootz::pt2
