#pragma once

#include <string>

#include "base/bytes.hpp"

namespace wootz {

// Maps a whole regular file, read-only and shared. Errors name the path and the system's reason.
Bytes map_file(const std::string& path);

// A file that appears under its name only when it is complete. Without commit(), nothing is left behind and
// an existing file of that name is untouched.
class AtomicFile {
 public:
  explicit AtomicFile(std::string path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(const void* data, size_t size);
  void write(std::string_view text) { write(text.data(), text.size()); }
  void commit();

 private:
  std::string path_;
  std::string temporary_path_;
  int descriptor_ = -1;
};

}  // namespace wootz
