#pragma once

#include <memory>
#include <vector>

#include "api/c/device.hpp"

// A model, and its signatures as the structs of wootz.h, which point into it.
struct wootz_model {  // NOLINT(readability-identifier-naming)
  wootz_model(std::shared_ptr<const wootz::runtime::Model> loaded, wootz::Bytes file);

  std::shared_ptr<const wootz::runtime::Model> model;
  // As it was loaded. One made by wootz_model_to_device keeps this, and no other's memory on a GPU.
  std::shared_ptr<const wootz::runtime::Model> unplaced;
  wootz::Bytes package;
  wootz::capi::DeviceTexts device;
  std::vector<wootz_entry> entries;
  std::vector<wootz_state> states;

 private:
  const wootz_port* describe(const std::vector<wootz::runtime::Port>& ports);

  std::vector<std::vector<wootz_port>> ports_;
  std::vector<std::vector<wootz_axis>> axes_;
};

namespace wootz::capi {

wootz_layout layout_of(DType dtype, std::span<const int64_t> shape);

}  // namespace wootz::capi
