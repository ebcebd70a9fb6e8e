#pragma once

#include "compiler/ir/graph.hpp"

namespace wootz::passes {

// Whether a Conv has one filter for each channel of its image. Such weights are not packed.
inline bool is_depthwise(const ir::Node& conv, const ir::Node& image) {
  const int64_t groups = conv.as<ir::Conv>()->groups;
  return groups > 1 && image.type.shape[3] == groups && conv.type.shape[3] == groups;
}

// Whether a Conv's groups would fill at most half of a panel, and several of them fit a vector exactly. A
// CPU's depthwise kernel takes these too.
inline bool has_narrow_groups(const ir::Node& conv, const ir::Node& image) {
  const int64_t groups = conv.as<ir::Conv>()->groups;
  const ir::Size channels = floor_divide(image.type.shape[3], groups);
  const ir::Size filters = floor_divide(conv.type.shape[3], groups);
  if (groups == 1 || !channels.is_static() || channels == 0) return false;
  return (filters == 1 || filters == 2 || filters == 4 || filters == 8) &&
         channels.value() <= filters.value();
}

}  // namespace wootz::passes
