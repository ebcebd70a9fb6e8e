#pragma once

#include <optional>

#include "base/array.hpp"
#include "runtime/model.hpp"

// Inputs made up for those that the user does not give. They are the same on every run.

namespace wootz::inspect {

using Extents = std::vector<int64_t>;

// A shape for each input, such that the entry point accepts them together. Those in `given` are kept. Other
// dynamic sizes come as near as ranges and guards allow to 1 on a first axis and to 128 on any other.
std::vector<Extents> choose_shapes(const runtime::Program& program, const runtime::Entry& entry,
                                   const std::vector<std::optional<Extents>>& given);

// Floating-point elements are uniform in [-1, 1), and all others equal `integer`.
Array sample_array(DType dtype, Extents shape, uint8_t integer, uint32_t seed);

// Makes up the inputs that have no value, each in its shape if it has one. Both lists cover every input.
std::vector<Array> complete_inputs(const std::shared_ptr<const runtime::Model>& model, size_t entry,
                                   const std::vector<std::optional<Array>>& values,
                                   std::vector<std::optional<Extents>> shapes);

}  // namespace wootz::inspect
