#pragma once

#include "base/array.hpp"
#include "base/file.hpp"

// NumPy's .npy files. NumPy has no bfloat16: it is read from two-byte records, as ml_dtypes saves it, and
// written as float32, which is exact.

namespace wootz::npy {

// The elements are row-major, whichever order the file had them in.
struct NpyArray {
  Array array;
  bool was_column_major = false;
};

// Reads versions 1 to 3, in either axis order and either byte order, into memory of its own.
// uint16 to uint64 become int64. The file is not trusted.
NpyArray parse_npy(const Bytes& file);
std::vector<int64_t> column_major_strides(const Array& array);

void write_npy(const Array& array, AtomicFile& file);
// Creates missing folders. No file appears until all are written.
void write_files(const std::vector<Array>& arrays, const std::vector<std::string>& paths);

}  // namespace wootz::npy
