#pragma once

#include <stdexcept>

namespace wootz {

// The one exception type that Wootz throws. Its message names the cause and, where there is one, the remedy.
class __attribute__((visibility("default"))) Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace wootz
