#pragma once

#include "runtime/cpu/kernel_abi.hpp"
#include "runtime/program.hpp"
#include "wootz/error.hpp"

namespace wootz::runtime {

// A kernel met data that it cannot work on, such as an index out of range.
class CheckFailure : public Error {
 public:
  CheckFailure(const std::string& cause, const std::string& place, int32_t source)
      : Error(cause + place), cause_length_(cause.size()), source_(source) {}

  // The message, without the operation's place.
  std::string_view cause() const { return {what(), cause_length_}; }
  // Into Program::sources, or -1.
  int32_t source() const { return source_; }

 private:
  size_t cause_length_;
  int32_t source_;
};

[[noreturn]] void fail_check(const Program& program, const Check& check, const abi::Fault& fault);

}  // namespace wootz::runtime
