#pragma once

#include "inspect/precision/samples.hpp"

namespace wootz::cli {

// The samples in a .npy or .npz file, or in those under a folder, in the order of their paths.
//
// A .npz file is one sample, and so is a .npy file for a model with one input. For any other model, the path
// of a .npy file has the name of its input, and the rest of the path says which sample it belongs to.
std::vector<wootz::inspect::Sample> read_calibration(const runtime::Entry& entry, const std::string& path);

}  // namespace wootz::cli
