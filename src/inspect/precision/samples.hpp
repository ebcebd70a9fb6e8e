#pragma once

#include "base/array.hpp"
#include "base/error.hpp"
#include "base/tensor_view.hpp"
#include "runtime/program.hpp"

// Calls that the user gives to a compile, to calibrate it or to measure its error.

namespace wootz::inspect {

struct Sample {
  std::string label;  // What errors call it: "calibration[3]", or a file.
  size_t entry = 0;
  std::vector<Array> inputs;
};

// Puts the label before the message of any Error from `work`.
template <class Work>
auto naming_sample(std::string_view label, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    fail("{}: {}", label, error.what());
  }
}

// Whether an entry point takes inputs of these dtypes and shapes.
bool takes(const runtime::Program& signatures, size_t entry, std::span<const TensorView> inputs);
// Throws Error unless it does.
void check_sample(const runtime::Program& signatures, const Sample& sample);
// The same, and it must also have elements, all of them finite.
void check_calibration_sample(const runtime::Program& signatures, const Sample& sample);

}  // namespace wootz::inspect
