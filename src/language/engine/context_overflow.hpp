#pragma once

#include "wootz/error.hpp"

namespace wootz::language {

// A prompt is longer than the context. The server gives it a code, on which clients shorten their history.
class ContextOverflow : public Error {
 public:
  using Error::Error;
};

}  // namespace wootz::language
