#pragma once

#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "base/bytes.hpp"

namespace wootz {
class ReadOnlyFile;
}

namespace wootz::zip {

// A zip file's bytes in memory, or the open file.
using Source = std::variant<Bytes, std::shared_ptr<const ReadOnlyFile>>;

// Folders in names end in '/', even if the archiver wrote '\'. One caller at a time.
class Archive {
 public:
  explicit Archive(Source source);
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;
  ~Archive();

  // In the order of the directory.
  std::vector<std::string> names() const;
  bool contains(const std::string& name) const;
  // As the directory claims it.
  size_t size(const std::string& name) const;
  // A copy, checked against its CRC.
  Bytes read(const std::string& name) const;
  // The same, but a member of an archive in memory stays where it lies, unless it is compressed or
  // misaligned.
  Bytes borrow(const std::string& name) const { return locate(name)(); }
  // The first half of borrow(). Any thread may call the second, while the archive lives.
  std::function<Bytes()> locate(const std::string& name) const;

 private:
  struct Reader;
  std::unique_ptr<Reader> reader_;
};

}  // namespace wootz::zip
