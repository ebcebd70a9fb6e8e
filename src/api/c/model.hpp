#pragma once

#include <memory>
#include <vector>

#include "api/c/served_model.hpp"
#include "base/string_pool.hpp"
#include "wootz/wootz.h"

// A model, and its signatures as the structs of wootz.h. Every version has the same, and they point into
// none.
struct wootz_model {  // NOLINT(readability-identifier-naming)
  explicit wootz_model(const std::shared_ptr<const wootz::capi::ModelVersion>& first);

  std::shared_ptr<wootz::capi::ServedModel> served;
  mutable wootz::StringPool texts;
  std::vector<wootz_entry> entries;
  std::vector<wootz_state> states;

 private:
  const wootz_port* describe(const std::vector<wootz::runtime::Port>& ports);

  std::vector<std::vector<wootz_port>> ports_;
  std::vector<std::vector<wootz_axis>> axes_;
  std::vector<std::vector<int64_t>> state_shapes_;
};

namespace wootz::capi {

wootz_layout layout_of(DType dtype, std::span<const int64_t> shape);

}  // namespace wootz::capi
