#pragma once

#include <zip.h>

#include <map>

#include "base/file.hpp"
#include "support/scratch_folder.hpp"

namespace wootz::test {

// The contents of each file, by its name.
using Members = std::map<std::string, std::string>;

// An uncompressed archive that starts with the member `first`, if there is one of that name.
inline Bytes zipped(const Members& members, const std::string& first = "") {
  const ScratchFolder folder;
  const std::string path = folder / "model.pt2";
  zip_t* zip = zip_open(path.c_str(), ZIP_CREATE, nullptr);
  const auto add = [&](const std::string& name, const std::string& data) {
    const zip_int64_t index =
        zip_file_add(zip, name.c_str(), zip_source_buffer(zip, data.data(), data.size(), 0), 0);
    zip_set_file_compression(zip, index, ZIP_CM_STORE, 0);
  };
  if (members.contains(first)) add(first, members.at(first));
  for (const auto& [name, data] : members) {
    if (name != first) add(name, data);
  }
  zip_close(zip);
  return read_file(path);
}

}  // namespace wootz::test
