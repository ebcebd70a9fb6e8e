#pragma once

#include <functional>
#include <vector>

#include "base/bytes.hpp"
#include "base/hash.hpp"

namespace wootz::runtime {

namespace stored {
struct Program;
}

// A package's metadata, and where its segments lie. Failures are those of a damaged or newer package.
class PackageLayout {
 public:
  struct Segment {
    uint64_t offset = 0;  // From the start of the file.
    uint64_t size = 0;
    Hash128 checksum;

    uint64_t end() const { return offset + size; }
  };
  using Read = std::function<Bytes(uint64_t offset, size_t size)>;
  using Fill = std::function<void(uint64_t offset, size_t size)>;

  // Reads and checks the header and the metadata, and nothing else.
  PackageLayout(uint64_t file_bytes, const Read& read);

  const stored::Program& program() const;
  const Segment& segment(uint32_t index) const;

  void verify_segment(uint32_t index, const Bytes& bytes) const;
  // Checks all that follows the metadata. If there is a `fill`, it is first asked to put each range of that
  // into `file`, from any thread.
  void verify(const Bytes& file, const Fill& fill = {}) const;

 private:
  uint64_t metadata_end() const;
  void verify_padding(const Bytes& file) const;

  Bytes metadata_;
  std::vector<Segment> segments_;  // In order.
};

}  // namespace wootz::runtime
