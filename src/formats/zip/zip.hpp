#pragma once

#include <string>
#include <vector>

#include "base/bytes.hpp"

namespace wootz::zip {

// A zip file in memory. Folders in names end in '/', even if the archiver wrote '\'. One caller at a time.
class Archive {
 public:
  explicit Archive(Bytes file);
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;
  ~Archive();

  std::vector<std::string> names() const;
  bool contains(const std::string& name) const;
  // As the directory claims it.
  size_t size(const std::string& name) const;
  // A copy, checked against its CRC.
  Bytes read(const std::string& name) const;
  // The same, but the member stays where it lies in the file, unless it is compressed or misaligned.
  Bytes borrow(const std::string& name) const;

 private:
  struct Reader;
  std::unique_ptr<Reader> reader_;
};

}  // namespace wootz::zip
