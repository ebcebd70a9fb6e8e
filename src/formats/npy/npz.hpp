#pragma once

#include "formats/npy/npy.hpp"
#include "formats/zip/zip.hpp"

namespace wootz::npy {

// NumPy's .npz file: a zip archive of .npy files, which may be compressed. It is not trusted.
class Npz {
 public:
  static bool is_one(const Bytes& file) { return file.text().starts_with("PK"); }

  // Reads only the directory.
  explicit Npz(const Bytes& file);

  // Sorted. numpy.savez calls its positional arguments arr_0, arr_1 and so on.
  const std::vector<std::string>& names() const { return names_; }
  // Checks the CRC. An array far larger than `most_elements` is refused before it is inflated.
  NpyArray read(const std::string& name, int64_t most_elements) const;

 private:
  zip::Archive zip_;
  std::vector<std::string> names_;
};

}  // namespace wootz::npy
