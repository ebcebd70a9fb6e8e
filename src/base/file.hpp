#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>
#include <utility>

#include "base/bytes.hpp"
#include "base/temporary_folder.hpp"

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

// A regular file that is open for reading. It stays the same file whatever becomes of its name, but another
// program may still write into it. Errors name the path and the system's reason. Threads may share it.
class ReadOnlyFile {
 public:
  explicit ReadOnlyFile(std::string path);

  const std::string& path() const { return path_; }
  // When it was opened.
  uint64_t size() const { return static_cast<uint64_t>(opened_.st_size); }

  // The range lies within size(). Throws Error if the file has become shorter.
  void read(uint64_t offset, std::span<std::byte> bytes) const;
  Bytes read(uint64_t offset, size_t size) const;
  // The first bytes, or all if it has fewer.
  Bytes read_start(size_t most) const;
  // Throws Error if it has been written since it was opened, so that reads may have mixed old and new bytes.
  void require_unchanged() const;

  // Read-only and shared. Later writes to the file show in it, and touching a page past its end is a SIGBUS.
  Bytes map() const;

 private:
  [[noreturn]] void fail_changed() const;

  std::string path_;
  Descriptor file_;
  struct stat opened_ = {};
};

// A private copy of a whole file. Throws Error if the file is written meanwhile.
Bytes read_file(const std::string& path);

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
  std::optional<TemporaryFolder> folder_;  // Where the file system has no files without names.
  std::string temporary_path_;             // Empty while the file has no name.
  Descriptor file_;
};

// Writes a whole file, as an AtomicFile.
void write_file(const std::string& path, std::string_view content);

}  // namespace wootz
