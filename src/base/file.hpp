#pragma once

#include <string>
#include <utility>

#include "base/bytes.hpp"

namespace wootz {

// Owns a file descriptor. A negative number means none.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  explicit operator bool() const { return number_ >= 0; }
  int number() const { return number_; }
  int release() { return std::exchange(number_, -1); }
  // A path by which this process can open the same file, even one with no name.
  std::string path() const;
  // Writes every byte, or returns false and sets errno.
  [[nodiscard]] bool write(const void* data, size_t size) const;

 private:
  int number_;
};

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
  // Replaces the first bytes. Nothing may be written after it.
  void rewrite_start(std::string_view text);
  void commit();
  // The same, and it waits for the disk, so that the file outlasts a power cut.
  void commit_durably();
  // Sends what is written so far on its way to the disk, which leaves commit_durably() less to wait for.
  void start_writeback() const;

 private:
  std::string path_;
  std::string temporary_path_;  // Empty while the file has no name.
  Descriptor file_;
};

// Writes a whole file, as an AtomicFile.
void write_file(const std::string& path, std::string_view content);

}  // namespace wootz
