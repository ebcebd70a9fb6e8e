#pragma once

#include <cstdint>

namespace wootz::runtime {

// Gives the calling thread the workers' rounding and handling of subnormals, whatever the host program chose.
// Otherwise a result would depend on which thread ran which task. It uses the control register itself, since
// fegetmode and fesetmode take longer than a small kernel.
class DefaultFloatMode {
 public:
  DefaultFloatMode() {
    if (!was_default()) write(standard);
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;
  ~DefaultFloatMode() {
    if (!was_default()) write(previous_);
  }

 private:
#if defined(__x86_64__)
  static constexpr uint64_t standard = 0x1f80;
  static constexpr uint64_t status_bits = 0x3f;
  static uint64_t read() { return __builtin_ia32_stmxcsr(); }
  static void write(uint64_t mode) { __builtin_ia32_ldmxcsr(static_cast<uint32_t>(mode)); }
#else
  static constexpr uint64_t standard = 0;
  static constexpr uint64_t status_bits = 0;
  static uint64_t read() {
    uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#endif

  bool was_default() const { return (previous_ & ~status_bits) == standard; }

  uint64_t previous_ = read();
};

}  // namespace wootz::runtime
