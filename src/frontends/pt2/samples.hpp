#pragma once

#include "frontends/pt2/schema.hpp"

#include "base/bytes.hpp"

namespace wootz::pt2 {

// One of the example tensors that an export has kept. Nothing says that it lies inside its storage.
struct Sample {
  TensorMeta meta;
  Bytes storage;
  size_t first = 0;  // The position of the first example that was the same object.
  bool is_parameter = false;
};

// The tensors in a file from torch.save, in the order in which containers are flattened.
// Throws Error if they cannot be read, or are not `count`.
std::vector<Sample> read_samples(const Bytes& file, size_t count);

}  // namespace wootz::pt2
