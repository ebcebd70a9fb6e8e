#include "compiler/ir/text/weight_store.hpp"

#include <filesystem>

#include "base/error.hpp"
#include "base/file.hpp"

namespace wootz::ir {

std::string WeightStore::path_of(const Hash128& hash) const {
  return std::filesystem::path(folder_) / "weights" / to_string(hash);
}

Hash128 WeightStore::save(const Bytes& bytes) {
  const Hash128 hash = hash128(bytes.text());
  const std::filesystem::path path = path_of(hash);
  std::error_code ignored;  // Writing the file reports whatever is wrong.
  if (!saved_.insert(path).second) return hash;
  if (std::filesystem::file_size(path, ignored) == bytes.size() && read_file(path).text() == bytes.text())
    return hash;
  std::filesystem::create_directory(path.parent_path(), ignored);
  write_file(path, bytes.text());
  return hash;
}

Bytes WeightStore::load(const Hash128& hash) {
  const std::string path = path_of(hash);
  if (const auto found = loaded_.find(path); found != loaded_.end()) return found->second;
  std::error_code ignored;
  require(std::filesystem::exists(path, ignored),
          "the weight '{}' is missing; write IR text with 'wootz opt -o', and keep its 'weights' folder "
          "beside it",
          escaped(path));
  const Bytes bytes = read_file(path);
  require(hash128(bytes.text()) == hash, "the weight '{}' is damaged; dump the model again", escaped(path));
  return loaded_[path] = bytes;
}

}  // namespace wootz::ir
