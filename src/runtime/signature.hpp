#pragma once

#include "base/tensor_view.hpp"
#include "runtime/program.hpp"

// What an entry point accepts: checking a call against it, and saying it in words.

namespace wootz::runtime {

// Checks what each input must satisfy by itself: its dtype, its rank and the range of each axis.
void check_inputs(const Entry& entry, std::span<const TensorView> inputs);

// A size that depends on data counts as 1. The inputs must have the right ranks.
int64_t evaluate(const SizeRow& row, std::span<const TensorView> inputs, std::span<const int64_t> earlier);
// Fills `sizes` from Entry::sizes in that way.
void evaluate_sizes(const Entry& entry, std::span<const TensorView> inputs, std::span<int64_t> sizes);

// Checks that the inputs agree with those sizes, and so with each other, and that the guards hold.
void check_sizes(const Program& program, const Entry& entry, std::span<const TensorView> inputs,
                 std::span<const int64_t> sizes);
// Checks the strides of those inputs whose ports name any. The inputs must agree with the sizes.
void check_strides(const Entry& entry, std::span<const TensorView> inputs, std::span<const int64_t> sizes);

// "float32[s0, 768]"
std::string type_text(const Port& port);
std::string type_text(DType dtype, std::span<const int64_t> shape);
// "from 1 to 512" or "at least 1"
std::string range_text(const Axis& axis);
// " in #3 aten.embedding.default (embedding_1, module wte) at model.py:12", or nothing for -1.
std::string place_text(const Program& program, int32_t source);

}  // namespace wootz::runtime
