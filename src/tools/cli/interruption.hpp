#pragma once

namespace wootz::cli {

// While one exists, Ctrl-C leaves the process running, and makes poll() throw.
class Interruption {
 public:
  Interruption();
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption();

  // Throws a Failure of the kind `cancelled` once Ctrl-C has been pressed.
  static void poll();

 private:
  void (*earlier_handler_)(int);
};

}  // namespace wootz::cli
