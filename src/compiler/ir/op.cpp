#include "compiler/ir/op.hpp"

#include <bit>

namespace wootz::ir {

bool Scalar::operator==(const Scalar& other) const {
  return integer == other.integer && std::bit_cast<uint64_t>(real) == std::bit_cast<uint64_t>(other.real);
}

const Traits& traits_of(const Op& op) {
  return std::visit([]<class T>(const T&) -> const Traits& { return T::traits; }, op);
}

std::string_view name_of(const Op& op) {
  const auto* pointwise = std::get_if<Pointwise>(&op);
  return pointwise != nullptr ? info(pointwise->op).name : traits_of(op).name;
}

}  // namespace wootz::ir
