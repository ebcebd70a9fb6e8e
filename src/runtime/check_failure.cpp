#include "runtime/check_failure.hpp"

#include <bit>

#include "base/format.hpp"
#include "runtime/signature.hpp"

namespace wootz::runtime {
namespace {

std::string check_text(const Check& check, const abi::Fault& fault) {
  const std::string message = check.text.empty() ? "" : fmt::format(" '{}'", escaped(check.text));
  switch (check.kind) {
    case Check::Kind::index_out_of_range:
      return fmt::format("index {} is out of range for an axis of size {}", fault.value, fault.limit);
    case Check::Kind::division_by_zero: return "integer division by zero";
    case Check::Kind::assertion: return fmt::format("the assertion{} fails", message);
    case Check::Kind::assertion_on_integer:
      return fmt::format("the assertion{} fails for the value {}", message, fault.value);
    case Check::Kind::assertion_on_real:
      return fmt::format("the assertion{} fails for the value {}", message,
                         std::bit_cast<double>(fault.value));
  }
  // A later release made the package.
  return fmt::format("the check{} fails for the values {} and {}", message, fault.value, fault.limit);
}

}  // namespace

void fail_check(const Program& program, const Check& check, const abi::Fault& fault) {
  throw CheckFailure(check_text(check, fault), place_text(program, check.source), check.source);
}

}  // namespace wootz::runtime
