#pragma once

#include <stdexcept>

#include "wootz/export.h"

namespace wootz {

// The one exception type that Wootz throws. Its message names the cause and, where there is one, the remedy.
class WOOTZ_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace wootz
