#pragma once

#include "formats/onnx/model.hpp"

namespace wootz::onnx {

// ONNX has no magic number, so this looks at the fields. `start` is the file, or if it is not `whole`, enough
// of it that only a graph would not fit.
bool is_model(std::string_view start, bool whole);
// Throws Error for more bytes than a model can have.
void check_file_size(uint64_t size);

// Takes over `file`, which is from Bytes::allocate(): tensors point into it, and are moved within it.
// External data is looked for in the folder of `path`.
ModelProto read_model(const Bytes& file, const std::optional<std::string>& path);

}  // namespace wootz::onnx
