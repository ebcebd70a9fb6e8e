#pragma once

#include "language/engine/decoder.hpp"

namespace wootz::cli {

// While one exists, Ctrl-C cancels the decoder's work and leaves the process running.
class Interruption {
 public:
  explicit Interruption(language::Decoder& decoder);
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption();

 private:
  void (*earlier_handler_)(int);
};

}  // namespace wootz::cli
