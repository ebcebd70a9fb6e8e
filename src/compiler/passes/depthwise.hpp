#pragma once

#include "compiler/ir/graph.hpp"

namespace wootz::passes {

// Whether a Conv has one filter for each channel of its image. Such weights are not packed.
inline bool is_depthwise(const ir::Node& conv, const ir::Node& image) {
  const int64_t groups = conv.as<ir::Conv>()->groups;
  return groups > 1 && image.type.shape[3] == groups && conv.type.shape[3] == groups;
}

}  // namespace wootz::passes
