#include "frontends/pt2/ops/window.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace wootz::pt2 {

std::vector<int64_t> per_axis(AtenCall& c, AtenCall::Name name, std::vector<int64_t> fallback,
                              int64_t minimum) {
  std::vector<int64_t> given = c.integers(name);
  if (given.empty()) return fallback;
  if (given.size() == 1) given.resize(fallback.size(), int64_t{given[0]});
  require(given.size() == fallback.size() && std::ranges::min(given) >= minimum &&
              std::ranges::max(given) <= INT32_MAX,
          "`{}` is out of range", name);
  return given;
}

ops::Slides slides_of(AtenCall& c, const std::vector<int64_t>& extents,
                      const std::vector<int64_t>& default_strides) {
  const std::vector<int64_t> strides = per_axis(c, "stride", default_strides, 1);
  const std::vector<int64_t> dilations = per_axis(c, "dilation", std::vector<int64_t>(extents.size(), 1), 1);
  std::vector<int64_t> paddings(extents.size());
  if (c.text("padding", "").empty()) paddings = per_axis(c, "padding", paddings, 0);
  ops::Slides slides;
  for (size_t i = 0; i < extents.size(); ++i) {
    require(extents[i] > 0, "a window's size must be positive");
    slides.push_back({extents[i], strides[i], dilations[i], paddings[i]});
  }
  return slides;
}

}  // namespace wootz::pt2
