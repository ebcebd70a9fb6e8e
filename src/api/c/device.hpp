#pragma once

#include "base/string_pool.hpp"
#include "runtime/model.hpp"
#include "wootz/wootz.h"

// Devices as both C libraries take and describe them.

namespace wootz::capi {

runtime::DeviceRequest request_of(const wootz_device* device);

// The texts of wootz_model_device.
class DeviceTexts {
 public:
  explicit DeviceTexts(const runtime::Model& model, const std::string& further_notice = "");

  // Either may be null. The texts are the pool's, so they outlive a replacement.
  void give(StringPool& pool, const char** name, const char** notice) const;

 private:
  std::string name_;
  std::string notice_;
};

}  // namespace wootz::capi
