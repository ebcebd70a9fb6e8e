#pragma once

#include <string>
#include <vector>

#include "base/dtype.hpp"
#include "runtime/cpu/library.hpp"

namespace wootz::test {

// A multiple of every target's number of lanes.
inline constexpr size_t widest = 16;

// Test kernels, as one compiler built them for one target.
struct Variant {
  std::string name;
  int lanes;
  bool fuses;
  runtime::Library library;

  void run(const std::string& kernel, const std::vector<const void*>& buffers,
           const std::vector<abi::Index>& sizes = {}) const;
};

// Builds the units with the default compiler (Clang, or WOOTZ_CXX) and with GCC, for each target that the
// host runs.
std::vector<Variant> build_variants(const std::vector<std::string>& units,
                                    std::string_view header = "loops.hpp");

// The element type, as kernels spell it.
std::string_view kernel_type(DType dtype);

// A kernel whose body sees `call`.
std::string kernel(std::string_view name, std::string_view body);

// A kernel that stores an expression of the vectors a, b and c, which come from the buffers after the first.
// Its one size is the number of elements, a multiple of `widest`.
std::string map_kernel(std::string_view name, const std::vector<DType>& operands, DType result,
                       std::string_view expression);

}  // namespace wootz::test
